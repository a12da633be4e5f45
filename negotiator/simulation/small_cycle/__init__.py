"""A cycle for few open slots, which judges them one by one and remembers its verdicts.

The engine's slot table costs milliseconds however small the pool is, and this cycle has none. It must give
the engine's plan, and leaves any cycle of which it is not sure to the engine. Start with `negotiator.py`.
`docs/contributing/small-cycle.md` says which rules the two share.
"""
