"""Decides whose turn it is: groups by quota, then submitters by priority. Start with `quotas.py`."""
