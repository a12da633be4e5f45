"""The state that the steps of one cycle share. Start with `cycle.py`."""
