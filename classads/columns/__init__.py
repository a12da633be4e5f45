"""Evaluates an expression for many ads at once, with the same results as the scalar evaluator.

Start with `table.py`, the interface, and then `evaluator.py`. `docs/contributing/column-evaluator.md`
explains the algorithm and its terms.
"""
