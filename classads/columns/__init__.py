"""Evaluation over many ads at once."""
