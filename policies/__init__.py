"""HTCondor configuration files, read into a frozen, typed policy."""

from policies.loading import load
from policies.policy import Policy

__all__ = ["Policy", "load"]
