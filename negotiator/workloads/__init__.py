"""Reads jobs and slots from users' files: ads, submit files, Kubernetes manifests and traces.

Start at `reading.py`, which recognises the kind of file and calls `submit/` or `manifests/`. `traces/`
reads the logs of real clusters for the simulator.
"""
