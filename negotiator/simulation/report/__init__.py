"""The HTML report that compares simulated runs. Start with `page.py`."""
