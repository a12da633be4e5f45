"""The daemon's HTTP API as its callers see it. Start with `client.py`; `messages.py` types the JSON."""
