"""Reads HTCondor configuration files into a frozen, typed `Policy`.

Start with `loading.load`, then `policy.Policy`. `language/` reads the files into macros, `knobs.py` turns
macros into typed values, `catalog.py` lists every knob, and `lint/` finds mistakes.
"""

from policies.loading import load
from policies.policy import Policy

__all__ = ["Policy", "load"]


def __dir__() -> list[str]:
    return __all__
