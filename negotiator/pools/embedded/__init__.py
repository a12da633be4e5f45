"""This machine as a pool: its slots, and jobs as local processes."""
