"""Reads HTCondor submit files into job ads, as condor_submit does. Start at `file.py`."""
