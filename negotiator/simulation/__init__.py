"""Run a workload through the real cycle and claim state machine on a virtual clock.

Start with `simulator`. `shortcuts` holds what makes it fast, `report` shows the results, and `replay`
decides a saved cycle again.
"""
