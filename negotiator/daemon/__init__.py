"""The long-running service: cycle timer, HTTP server and metrics."""
