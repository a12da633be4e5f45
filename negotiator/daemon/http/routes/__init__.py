"""The routes of the HTTP API, one file for each subject. `../routing.py` explains how to write one."""
