"""Writes any file of jobs as a submit file for `condor_submit`. Start with `description.py`."""
