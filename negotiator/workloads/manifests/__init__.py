"""Kubernetes manifests, read as job, gang and slot ads."""
