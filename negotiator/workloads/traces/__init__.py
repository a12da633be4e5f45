"""Reads logs of real clusters as job and slot ads for the simulator. Start at `reading.py`."""
