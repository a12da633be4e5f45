"""Reads Kubernetes manifests as job, gang and slot ads.

Start at `file.py`. It parses the text (`parsing`, `manifest`), has each object read by its reader in
`kinds/`, gathers pods into gangs (`grouping`), translates their rules about other pods (`affinity`) and
writes the ads (`ads`). `unread` then warns of fields that no reader used.
"""
