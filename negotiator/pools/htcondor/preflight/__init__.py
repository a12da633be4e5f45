"""Tries all that a switch from condor_negotiator needs, and changes nothing. Start with `run.py`."""
