"""Runs a job's processes, as HTCondor's starter does. Start with `runner.py`.

The files here run in the daemon. Those in `child/` run in the processes that it starts.
"""
