"""Decides which running jobs may be evicted, and for whom. Start with `rules.py`."""
