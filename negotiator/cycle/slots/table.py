"""The slots of a cycle as one table, sorted by name, with arrays of facts about them."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import count, repeat
from operator import attrgetter
from random import Random

import numpy as np

from classads import scopes
from classads.ad import ClassAd
from classads.columns.bitsets import numbered
from classads.columns.table import Table
from classads.nodes import Expr, reference
from classads.parser import parse
from classads.scalar import evaluate
from classads.values import UNDEFINED, Value
from negotiator.cycle.arrays import Mask, Numbers, Reads, Rows
from negotiator.cycle.slots.listing import SlotListing
from negotiator.model.resources import Amount, resource_names

SHAPE_KEYS = ("partitionableslot", "dynamicslot", "machineresources", "availablegpus")
"""The attributes that say how a job is measured against a slot, besides the amounts."""

USAGE_KEYS = frozenset({"remoteuserresourcesinuse", "remotegroupresourcesinuse"})
"""The attributes that the negotiator adds to claims, and that change with any match."""

_VAST_WEIGHT = 1e15  # a larger weight would destroy the precision of shares
_CLAIMED = parse('(State == "Claimed" || State == "Preempting") ?: isString(RemoteUser)')
SUSPENDED = parse('Activity == "Suspended"')
_CHANGING_HANDS = parse('State =?= "Preempting" || isString(PreemptingUser)')
_CHARGED_TO = parse("AccountingGroup ?: RemoteUser")
_HOLDER = parse("PreemptingAccountingGroup ?: (PreemptingUser ?: (AccountingGroup ?: RemoteUser))")


def as_weight(value: Value) -> float:
    return float(value) if isinstance(value, int | float) and 0 <= value < _VAST_WEIGHT else 1.0


class Labels:
    """A string-valued column, stored as `names[codes[row]]`. The code -1 means that the row has no string."""

    def __init__(self, table: Table, expr: Expr) -> None:
        codes, values = table.evaluate(expr).codes()
        self.names = sorted({value for value in values if isinstance(value, str) and value})
        place = {name: code for code, name in enumerate(self.names)}
        recoded = [place.get(value, -1) if isinstance(value, str) else -1 for value in values]
        self.codes: Rows = np.array(recoded, dtype=np.intp)[codes]
        self._place = place

    def __getitem__(self, row: int) -> str | None:
        code = self.codes[row]
        return None if code < 0 else self.names[code]

    def equal_to(self, name: str) -> Mask:
        same: Mask = self.codes == self._place.get(name, len(self.names))
        return same

    def totals(self, amounts: Numbers) -> dict[str, float]:
        """The sum of `amounts` for each string."""
        sums = np.bincount(self.codes + 1, weights=amounts, minlength=len(self.names) + 1)
        return dict(zip(self.names, sums[1:].tolist(), strict=True))


class Slots:
    """The slots of a cycle. A slot is identified by its row, and each array has one element for each row."""

    def __init__(self, listing: SlotListing, ads: Sequence[ClassAd], now: int, seed: int) -> None:
        self.policy = policy = listing.policy
        self.now, self.seed = now, seed
        self._noted, self._noted_from = scopes.NamesRead(), scopes.NamesRead()
        self._listed = listed = listing.rows(ads, now, seed)
        self.ads = [row.ad for row in listed]
        """The ads as the cycle found them. `table.ad(row)` has them as they are now."""
        self.names = [row.name for row in listed]
        self.table = table = listing.table(self.ads, now, seed)

        self.partitionable = table.attribute("PartitionableSlot").is_true()
        self.any_partitionable = bool(self.partitionable.any())
        self.dynamic = table.attribute("DynamicSlot").is_true()
        self.claimed = table.evaluate(_CLAIMED).is_true()
        self.weight = self.present_weight()
        self.holder = Labels(table, _HOLDER)
        """Whom a job would have to displace: the next user if there is one, else the present one."""
        self.charged_to = Labels(table, _CHARGED_TO)
        self.changing_hands = table.evaluate(_CHANGING_HANDS).is_true()

        self.hands_out = self._resources_handed_out()
        """For each resource, the partitionable slots that divide it."""
        self.consuming = self.partitionable & np.array(
            [row.has_consumption_policy for row in listed], dtype=bool
        )
        self.any_consuming = bool(self.consuming.any())
        self.divisible: Mask = self.partitionable if policy.corrections.fill_slots else self.consuming
        """The slots that stay on offer after a match, with what is left of them."""
        self.measured: Mask = self.divisible | (self.dynamic & policy.corrections.fill_slots)
        """The slots that a job's requests must fit, whatever the requirements say."""
        self.tracks_devices = policy.corrections.fill_slots
        """Whether a job's `RequireGPUs` binds it, and the GPUs that it takes leave `AvailableGPUs`."""
        self.collateral: Numbers = np.zeros(len(self))
        """How many more members of its gang the eviction of each claim would take down."""

    def __len__(self) -> int:
        return len(self.ads)

    @cached_property
    def _random(self) -> Random:
        return Random(self.seed)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return dict(zip(self.names, count()))

    def rows_named(self, names: Sequence[str]) -> Rows:
        """The row of each name, or -1 if there is no such slot."""
        return np.fromiter(map(self.row_of.get, names, repeat(-1)), np.intp, len(names))

    @cached_property
    def host(self) -> Rows:
        """The row of each dynamic slot's parent; of any other slot, its own."""
        hosts, children = np.arange(len(self)), np.flatnonzero(self.dynamic).tolist()
        hosts[children] = [self.row_of.get(self._listed[row].parent, row) for row in children]
        return hosts

    @cached_property
    def children(self) -> dict[int, list[int]]:
        """The rows of the dynamic slots of each parent that has some."""
        rows = np.flatnonzero(self.host != np.arange(len(self)))
        children: dict[int, list[int]] = {}
        for row, parent in zip(rows.tolist(), self.host[rows].tolist(), strict=True):
            children.setdefault(parent, []).append(row)
        return children

    @cached_property
    def exact(self) -> "Slots":
        """A view in which every partitionable slot is divisible. Gangs use it even under `--stock`."""
        if self.policy.corrections.fill_slots:
            return self
        view = copy(self)
        view.divisible = view.measured = self.partitionable
        view.tracks_devices = True
        vars(view).pop("weighings", None)
        return view

    def handing_out(self, resources: Iterable[str]) -> "Slots":
        """A view that also checks these resources, although no slot lists them in `MachineResources`."""
        unlisted = [name for name in resources if name not in self.hands_out]
        if not unlisted:
            return self
        view = copy(self)
        view.hands_out = self.hands_out | dict.fromkeys(unlisted, np.zeros(len(self), dtype=bool))
        return view

    @cached_property
    def locked(self) -> Mask:
        """The claims that no job can preempt."""
        return np.fromiter(map(attrgetter("is_locked"), self._listed), bool, len(self))

    @cached_property
    def only_accounted(self) -> Mask:
        """The locked claims of which a pool may have read only what accounting needs."""
        return self.dynamic & self.locked

    @cached_property
    def retirement_left(self) -> Numbers:
        return self.table.attribute("RetirementTimeRemaining").numbers(0.0)

    @cached_property
    def weighings(self) -> dict[Expr, Mask]:
        """The divisible slots, by their `SlotWeight` expression."""
        codes, exprs = numbered([row.weighing for row in self._listed])
        masks = {expr: self.divisible & (codes == code) for code, expr in enumerate(exprs) if expr}
        return {expr: rows for expr, rows in masks.items() if rows.any()}

    @property
    def changing(self) -> tuple[str, ...]:
        """The attributes of a partitionable slot that change when a job starts or ends on it."""
        return (*self.hands_out, "availablegpus")

    def weighing(self, row: int) -> Expr | None:
        return self._listed[row].weighing

    def resources_listed(self, row: int) -> tuple[str, ...]:
        return self._listed[row].resources

    def amount(self, row: int, resource: str) -> Amount | None:
        """What a slot has of a resource now."""
        entry = self.table.entry(row, resource)
        if entry is None:
            return None
        value = entry.value
        return value if type(value) is int or type(value) is float else self.table.ad(row).number(resource)

    def present_weight(self) -> Numbers:
        if not self.policy.negotiator_use_slot_weights:
            return np.ones(len(self))
        weight = self.table.attribute("SlotWeight").numbers(1.0)
        return np.where((weight >= 0) & (weight < _VAST_WEIGHT), weight, 1.0)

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

    def _resources_handed_out(self) -> dict[str, Mask]:
        lists = Labels(self.table, reference("MachineResources"))
        masks = dict.fromkeys(resource_names(None), self.partitionable & (lists.codes < 0))
        for listed in lists.names:
            rows = self.partitionable & lists.equal_to(listed)
            for name in resource_names(listed):
                masks[name] = masks[name] | rows if name in masks else rows
        return masks
