"""Decides which running jobs may be evicted, and for whom. Start with `rules.py`.

The optional limits on eviction are in `state/guards`.
"""
