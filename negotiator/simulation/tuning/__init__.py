"""Searches for the policy that loses the least work while the sponsor's wait stays within a bound.

Start with `search.py`. `settings.py` lists what may be changed, and `trials.py` simulates one candidate.
"""
