"""A plan's matches and evictions without their ads, so that they can be stored and compared."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from attrs import fields_dict, frozen

from negotiator.model.plan import Cause, Eviction, Match, Plan


@frozen
class MatchSummary:
    """The fields of a `Match` that are stored and shown: in saved cycles, in the event log and as JSON.

    To show another field, add it here with a default, and to the client's `MatchRow`.
    """

    job: str
    slot: str
    submitter: str
    preempts: Cause | None = None
    gang: str | None = None
    role: str | None = None
    schedd: str | None = None


@frozen
class EvictionSummary:
    """The fields of an `Eviction` that saved cycles and a plan's JSON hold."""

    job: str | None
    slot: str
    submitter: str
    by: str | None
    reason: Cause
    retires_at: int
    schedd: str | None = None


MATCH_FIELDS = tuple(fields_dict(MatchSummary))
EVICTION_FIELDS = tuple(fields_dict(EvictionSummary))
match_values: Callable[[Match], tuple[Any, ...]] = attrgetter(*MATCH_FIELDS)
eviction_values: Callable[[Eviction], tuple[Any, ...]] = attrgetter(*EVICTION_FIELDS)


@frozen
class Decisions:
    """The matches and evictions of one saved cycle, with which `replay` compares its own."""

    matches: tuple[MatchSummary, ...] = ()
    evictions: tuple[EvictionSummary, ...] = ()

    @classmethod
    def of(cls, plan: Plan) -> "Decisions":
        return cls(
            tuple(MatchSummary(*match_values(match)) for match in plan.matches),
            tuple(EvictionSummary(*eviction_values(eviction)) for eviction in plan.evictions),
        )
