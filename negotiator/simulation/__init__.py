"""Run a workload through the real cycle and claim state machine on a virtual clock.

Start with `simulator`. `shortcuts` and `small_cycle` make it fast, `report` shows the results, and `replay`
decides a saved cycle again.
"""
