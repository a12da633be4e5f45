"""Finds mistakes in a policy from its files alone, for `negotiator check`.

Start with `checking.lint`, which runs each kind of check. `syntax.load_leniently` loads a policy that has
errors.
"""
