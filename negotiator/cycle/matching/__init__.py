"""Finds the best slot for one request, or the reason why it has none. Start with `candidates.py`."""
