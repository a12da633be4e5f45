"""The long-running service: it runs cycles against a pool, and serves the HTTP API, metrics and status page.

Start with `service.py`, which puts the parts together, and `cycles.py`, which runs one cycle.
"""
