"""`BaseSlots`: what the rules that take one slot at a time need to know of a cycle's slots."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import count
from random import Random
from typing import Protocol

from classads.ad import ClassAd
from classads.entries import Entry
from classads.nodes import Expr
from classads.scalar import NamesRead, evaluate
from classads.values import UNDEFINED, Value
from negotiator.cycle.arrays import Mask, Numbers, Reads
from negotiator.model.resources import Amount
from policies.policy import Policy

VAST_WEIGHT = 1e15  # a larger weight would destroy the precision of shares


def as_weight(value: Value) -> float:
    return float(value) if isinstance(value, int | float) and 0 <= value < VAST_WEIGHT else 1.0


class SlotAds(Protocol):
    """The slots' ads, as the cycle's matches have left them."""

    @property
    def entry(self) -> Callable[[int, str], Entry | None]: ...

    def ad(self, row: int) -> ClassAd: ...

    def update(self, row: int, changes: Mapping[str, object]) -> None: ...


class BaseSlots(ABC):
    """A slot is identified by its row, in order of name. Each array has one element for each row."""

    ads: list[ClassAd]
    """The ads as the cycle found them. `table.ad(row)` has them as they are now."""
    table: SlotAds
    names: list[str]
    partitionable: Mask
    claimed: Mask
    consuming: Mask
    divisible: Mask
    """The slots that stay on offer after a match, with what is left of them."""
    weight: Numbers
    collateral: Numbers
    """How many more members of its gang the eviction of each claim would take down."""
    hands_out: dict[str, Mask]
    """For each resource, the partitionable slots that divide it."""

    def __init__(self, policy: Policy, now: int, seed: int) -> None:
        self.policy, self.now, self.seed = policy, now, seed
        self.tracks_devices = policy.corrections.fill_slots
        """Whether a job's `RequireGPUs` binds it, and the GPUs that it takes leave `AvailableGPUs`."""
        self._noted, self._noted_from = NamesRead(), NamesRead()

    @abstractmethod
    def ranks_for(self, job: ClassAd, reads: Reads) -> Numbers:
        """Each slot's `Rank` of the job."""

    @abstractmethod
    def current_ranks(self) -> Numbers: ...

    @abstractmethod
    def weighing(self, row: int) -> Expr | None:
        """The slot's `SlotWeight`, unless that is a literal."""

    @abstractmethod
    def resources_listed(self, row: int) -> tuple[str, ...]: ...

    def __len__(self) -> int:
        return len(self.ads)

    @cached_property
    def _random(self) -> Random:
        return Random(self.seed)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return dict(zip(self.names, count()))

    def amount(self, row: int, resource: str) -> Amount | None:
        """What a slot has of a resource now."""
        entry = self.table.entry(row, resource)
        if entry is None:
            return None
        value = entry.value
        return value if type(value) is int or type(value) is float else self.table.ad(row).number(resource)

    def weight_of(self, slot: ClassAd) -> float:
        if not self.policy.negotiator_use_slot_weights:
            return 1.0
        return as_weight(self.attribute(slot, "slotweight"))

    def evaluate(
        self, expr: Expr, my: ClassAd, target: ClassAd | None = None, reads: Reads | None = None
    ) -> Value:
        """Evaluate with the cycle's clock and seed. `reads` receives the names read from `target`."""
        self._noted.target = set() if reads is None else reads
        return evaluate(expr, my, target, self.now, rng=self._random, reads=self._noted)

    def evaluate_from(self, job: ClassAd, expr: Expr, slot: ClassAd | None, reads: Reads) -> Value:
        self._noted_from.my = reads
        return evaluate(expr, job, slot, self.now, rng=self._random, reads=self._noted_from)

    def attribute(
        self, slot: ClassAd, key: str, job: ClassAd | None = None, reads: Reads | None = None
    ) -> Value:
        entry = slot.entry(key)
        if entry is None:
            return UNDEFINED
        return self.evaluate(entry.expr, slot, job, reads) if entry.value is None else entry.value

    def job_attribute(self, job: ClassAd, key: str, slot: ClassAd, reads: Reads) -> Value:
        reads.add(key)
        entry = job.entry(key)
        if entry is None:
            return UNDEFINED
        return self.evaluate_from(job, entry.expr, slot, reads) if entry.value is None else entry.value
