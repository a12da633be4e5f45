"""The attribute and function names that an expression mentions, and those of them that read the clock."""

from collections.abc import Callable
from functools import lru_cache
from typing import Final

from classads.nodes import Call, Expr, Reference, Select, walk

SCOPE_NAMES: Final = frozenset({"my", "target"})
CLOCK_NAMES: Final = frozenset({"time", "currenttime", "daytime", "abstime", "formattime", "timezoneoffset"})
"""The functions, and the one attribute, that may read the time."""
CLOCK_ATTRIBUTES: Final = frozenset({"mycurrenttime", "lastheardfrom", "clockmin", "clockday"})
"""The attributes in which HTCondor's daemons publish the time."""
UNFORESEEABLE_NAMES: Final = frozenset({"random", "eval"})
"""The functions whose value cannot be told from the names in an expression."""


@lru_cache(maxsize=4096)
def attributes_in(expr: Expr) -> frozenset[str]:
    """The lower-cased names of the attributes that the expression mentions, in either ad."""
    return frozenset(node.key for node in walk(expr) if isinstance(node, Reference | Select)) - SCOPE_NAMES


def names_in(expr: Expr, skip: Callable[[Expr], bool] | None = None) -> set[str]:
    """The lower-cased names of its attributes, scopes and functions, outside the parts to `skip`."""
    parts = () if skip and skip(expr) else walk(expr, skip)
    return {node.key for node in parts if isinstance(node, Call | Reference | Select)}


def is_the_time(expr: Expr) -> bool:
    """Whether the expression is just `time()` or `CurrentTime`."""
    if isinstance(expr, Call):
        return expr.key == "time"
    return isinstance(expr, Reference | Select) and expr.key == "currenttime"
