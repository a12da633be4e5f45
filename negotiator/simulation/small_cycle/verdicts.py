"""Remembers how a slot and a kind of job judge each other. Slots that look alike share their verdicts."""

from collections.abc import Hashable
from typing import Any

from classads.ad import ClassAd
from classads.nodes import Reference
from negotiator.cycle.preemption.rules import RANKS_HIGHER
from negotiator.cycle.slots.requirements import requirements_of
from negotiator.cycle.slots.table import Slots
from negotiator.simulation.shortcuts.backlog import Kind
from negotiator.simulation.shortcuts.mentions import Mentions
from negotiator.simulation.small_cycle.rows import SlotRow

RANK, MATCH, ORDER = "rank", "match", "order"
"""The topics: the slot's `Rank` of the job, both `Requirements`, and where the slot sorts for the job."""
_MOST_VERDICTS = 100_000


class Verdicts:
    """A verdict that read the clock is kept only while the time stays the same."""

    def __init__(self, empty_pool: Slots, mentions: Mentions) -> None:
        policy = empty_pool.policy
        ranks = policy.negotiator_pre_job_rank, policy.negotiator_post_job_rank, Reference("Rank")
        self._keys = {
            RANK: tuple(mentions.of(RANKS_HIGHER)),
            MATCH: tuple(mentions.of(Reference("Requirements"), requirements_of(ClassAd()))),
            ORDER: tuple(mentions.of(*ranks)),
        }
        self._by_signature: dict[Hashable, dict[Kind, Any]] = {}
        self._timed: list[tuple[dict[Kind, Any], Kind]] = []
        self._count = self._now = 0
        self.requests: dict[Kind, Any] = {}
        """What each kind takes from a partitionable slot, unless that depends on the slot."""

    def advance(self, now: int) -> None:
        if now != self._now:
            for known, kind in self._timed:
                known.pop(kind, None)
            self._timed, self._now = [], now

    @property
    def is_full(self) -> bool:
        return self._count > _MOST_VERDICTS

    def on(self, topic: str, row: SlotRow) -> dict[Kind, Any]:
        """The verdicts that hold for this slot."""
        if (known := row.verdicts.get(topic)) is None:
            signature = topic, row.ad.signature(self._keys[topic])
            known = row.verdicts[topic] = self._by_signature.setdefault(signature, {})
            self._count += 1
        return known

    def keep(self, known: dict[Kind, Any], kind: Kind, verdict: object, read_clock: bool) -> None:
        known[kind] = verdict
        self._count += 1
        if read_clock:
            self._timed.append((known, kind))
