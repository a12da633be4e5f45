"""Sends a plan's matches to the schedds, and follows what becomes of them. Start with `dispatch.py`."""
