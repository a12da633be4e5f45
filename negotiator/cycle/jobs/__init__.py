"""A cycle's idle jobs, grouped into requests. Start with `requests.py`."""
