"""Reads and writes ads in HTCondor's four formats: long, new, JSON and XML. Start with `reading.py`."""
