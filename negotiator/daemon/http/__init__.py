"""The daemon's HTTP API. Start with `routing.py`, which explains how to write a route in `routes/`."""
