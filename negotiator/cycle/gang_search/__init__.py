"""Searches for a gang's placement. It works on plain numbers and knows nothing of ads, policy or the ledger.

Start with `problem.py` for the input and `placement.py` for the order of strategies.
`docs/contributing/gang-search.md` explains the algorithm.
"""
