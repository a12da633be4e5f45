"""The daemon's Prometheus metrics. Start with `registry.py`."""
