"""The state that the steps of one cycle share. Start with `base.py`, then `cycle.py`."""
