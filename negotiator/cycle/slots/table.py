"""The slots of a cycle as one table, sorted by name, with arrays of facts about them."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import repeat
from operator import attrgetter

import numpy as np

from classads.ad import ClassAd
from classads.columns.bitsets import numbered
from classads.columns.table import Table
from classads.nodes import Expr, reference
from classads.parser import parse
from negotiator.cycle.arrays import Mask, Numbers, Reads, Rows
from negotiator.cycle.slots.base import VAST_WEIGHT, BaseSlots
from negotiator.cycle.slots.listing import SlotListing
from negotiator.model.resources import resource_names

SHAPE_KEYS = ("partitionableslot", "dynamicslot", "machineresources", "availablegpus")
"""The attributes that say how a job is measured against a slot, besides the amounts."""

USAGE_KEYS = frozenset({"remoteuserresourcesinuse", "remotegroupresourcesinuse"})
"""The attributes that the negotiator adds to claims, and that change with any match."""

_CLAIMED = parse('(State == "Claimed" || State == "Preempting") ?: isString(RemoteUser)')
SUSPENDED = parse('Activity == "Suspended"')
_CHANGING_HANDS = parse('State =?= "Preempting" || isString(PreemptingUser)')
_CHARGED_TO = parse("AccountingGroup ?: RemoteUser")
_HOLDER = parse("PreemptingAccountingGroup ?: (PreemptingUser ?: (AccountingGroup ?: RemoteUser))")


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


class Slots(BaseSlots):
    """The slots of a cycle, with a table that evaluates an expression for all of them at once."""

    table: Table

    def __init__(self, listing: SlotListing, ads: Sequence[ClassAd], now: int, seed: int) -> None:
        super().__init__(policy := listing.policy, now, seed)
        self._listed = listed = listing.rows(ads, now, seed)
        self.ads = [row.ad for row in listed]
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
        self.consuming = self.partitionable & np.array(
            [row.has_consumption_policy for row in listed], dtype=bool
        )
        self.any_consuming = bool(self.consuming.any())
        self.divisible = self.partitionable if policy.corrections.fill_slots else self.consuming
        self.measured: Mask = self.divisible | (self.dynamic & policy.corrections.fill_slots)
        """The slots that a job's requests must fit, whatever the requirements say."""
        self.collateral = np.zeros(len(self))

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

    def present_weight(self) -> Numbers:
        if not self.policy.negotiator_use_slot_weights:
            return np.ones(len(self))
        weight = self.table.attribute("SlotWeight").numbers(1.0)
        return np.where((weight >= 0) & (weight < VAST_WEIGHT), weight, 1.0)

    def ranks_for(self, job: ClassAd, reads: Reads) -> Numbers:
        return self.table.attribute("Rank", job, reads).numbers(0.0)

    def current_ranks(self) -> Numbers:
        return self.table.attribute("CurrentRank").numbers(0.0)

    def _resources_handed_out(self) -> dict[str, Mask]:
        lists = Labels(self.table, reference("MachineResources"))
        masks = dict.fromkeys(resource_names(None), self.partitionable & (lists.codes < 0))
        for listed in lists.names:
            rows = self.partitionable & lists.equal_to(listed)
            for name in resource_names(listed):
                masks[name] = masks[name] | rows if name in masks else rows
        return masks
