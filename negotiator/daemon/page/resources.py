"""How much of each resource is claimed, and which one the waiting jobs are short of."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from negotiator.model.jobs import is_idle
from negotiator.model.slots import is_template, parent_name
from negotiator.model.snapshot import Snapshot

RESOURCES = ("Cpus", "GPUs", "Memory")
_JOBS_SAMPLED = 2000
_SIZES_TRIED = 50


class ResourceTotals(NamedTuple):
    cpus: float = 0
    gpus: float = 0
    memory: float = 0  # MB

    @classmethod
    def of(cls, ad: ClassAd, prefix: str = "") -> "ResourceTotals":
        return cls._make(ad.number(prefix + name, int(name == "Cpus")) for name in RESOURCES)

    @classmethod
    def sum_of(cls, many: Sequence[Sequence[float]]) -> "ResourceTotals":
        return cls._make(np.sum(many, axis=0).tolist()) if many else cls()


class SlotSizes:
    """The size and the free resources of each slot. A partitionable slot includes its dynamic slots."""

    def __init__(self, slots: Sequence[ClassAd]) -> None:
        hosts: list[ClassAd] = []
        carved = defaultdict(list)
        for slot in slots:
            if slot.flag("DynamicSlot"):
                carved[parent_name(slot.string("Name", ""))].append(ResourceTotals.of(slot))
            elif not is_template(slot):
                hosts.append(slot)
        sizes = [_size(slot, carved.pop(slot.string("Name", ""), [])) for slot in hosts]
        free = [ResourceTotals() if slot.string("RemoteUser") else ResourceTotals.of(slot) for slot in hosts]
        self._sizes, self._free = (np.reshape(each, (-1, len(RESOURCES))) for each in (sizes, free))
        self.total = ResourceTotals.sum_of(
            [*sizes, *(part for orphans in carved.values() for part in orphans)]
        )

    def binding(self, snapshot: Snapshot) -> str | None:
        """The field of `ResourceTotals` that most waiting jobs are short of, or None if none is short."""
        sizes = Counter[ResourceTotals]()
        for job, count in _idle_jobs(snapshot):
            sizes[ResourceTotals.of(job, "Request")] += count
        votes = Counter[str]()
        for asked, count in sizes.most_common(_SIZES_TRIED):
            if resource := self._shortage(asked):
                votes[resource] += count
        return next((resource for resource, _ in votes.most_common(1)), None)

    def _shortage(self, asked: ResourceTotals) -> str | None:
        """Of the slots that are large enough, return the resource that most lack, unless one lacks none."""
        large_enough = (self._sizes >= asked).all(axis=1)
        lacks = self._free[large_enough] < asked
        if not len(lacks) or not lacks.any(axis=1).all():
            return None
        # A busy static slot lacks everything. Then blame the resource of which the job takes the most.
        parts = np.array(asked) / np.maximum(self._sizes.sum(axis=0), 1e-9)
        scores = list(zip(lacks.sum(axis=0).tolist(), parts.tolist(), strict=True))
        return ResourceTotals._fields[scores.index(max(scores))]


def _size(slot: ClassAd, carved: Sequence[ResourceTotals]) -> ResourceTotals:
    """What is set aside for a pending match shows in no slot, so the stated totals count too."""
    found = ResourceTotals.sum_of([ResourceTotals.of(slot), *carved]) if carved else ResourceTotals.of(slot)
    return ResourceTotals._make(map(max, found, (slot.number(f"TotalSlot{name}", 0) for name in RESOURCES)))


def _idle_jobs(snapshot: Snapshot) -> Iterator[tuple[ClassAd, int]]:
    """Yield job ads, each with the number of jobs that it stands for. A long queue is sampled."""
    stride = len(snapshot.jobs) // _JOBS_SAMPLED + 1
    yield from ((job, stride) for job in snapshot.jobs[::stride] if is_idle(job))
    yield from ((request.ad, request.count) for request in snapshot.requests)
