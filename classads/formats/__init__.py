"""The files that hold ads: long, new, JSON and XML."""
