"""The knobs that set concurrency limits."""

from __future__ import annotations

import math

import attrs

from classads.errors import InputError
from policies.config import Config
from policies.knob_types import optional, real
from policies.knobs import Knob

_AMOUNT = optional(real(-math.inf))

LIMIT = Knob("<name>_LIMIT", _AMOUNT, "", "How much of the concurrency limit `name` may be in use at once.")
SCOPE_DEFAULT = Knob(
    "CONCURRENCY_LIMIT_DEFAULT_<scope>",
    _AMOUNT,
    "",
    "The limit of each `scope.name` that has none of its own.",
)


@attrs.frozen
class ConcurrencyLimits:
    """The configured limits by lower-cased name, and the default of each scope (`scope.name`)."""

    by_name: dict[str, float] = attrs.field(hash=False)
    by_scope: dict[str, float] = attrs.field(hash=False)

    def of(self, name: str, default: float) -> float:
        key = name.lower()
        return self.by_name.get(key, self.by_scope.get(key.rpartition(".")[0], default))


def read_limits(config: Config) -> tuple[ConcurrencyLimits, list[str]]:
    """Return the concurrency limits, and warnings.

    An unrelated macro may also end in `_LIMIT`, so a value that is not a number gives a warning and not
    an error.
    """
    warnings = []

    def amounts(family: Knob[float | None]) -> dict[str, float]:
        found = {}
        for member in family.members(config):
            try:
                amount = family.read(config, member)
            except InputError as error:
                warnings.append(
                    f"{error.file}, line {error.line}: {error.cause}, so it is no concurrency limit"
                )
                continue
            if amount is not None:
                found[member.lower()] = amount
        return found

    return ConcurrencyLimits(amounts(LIMIT), amounts(SCOPE_DEFAULT)), warnings
