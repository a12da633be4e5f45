"""The gang controller: decides what happens to a gang after it is queued, such as start order, restarts,
deadlines and scaling.

Its rules take job ads and return changed job ads, and do no I/O. Start with `state.py` and `rules.py`.
"""
