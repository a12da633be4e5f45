"""A cycle for few open slots, which judges them one by one and remembers its verdicts.

The engine's slot table costs milliseconds however small the pool is. This cycle has no table, and shares
all else with the engine: fair share, turns, the ledger, the guards and the rules for one slot. It must give
the engine's plan, and leaves any cycle of which it is not sure to the engine. Start with `negotiator.py`.
"""
