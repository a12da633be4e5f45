"""One reader for each kind of Kubernetes object. `file.py`, in the parent package, lists them by kind."""
