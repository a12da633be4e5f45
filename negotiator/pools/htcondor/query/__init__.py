"""Reads the slots and jobs of a pool. Start with `pool_query.py`."""
