"""Runs a job's processes, as HTCondor's starter does. Start with `runner.py`."""
