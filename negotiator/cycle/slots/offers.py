"""An offer: one slot for one job, with the claims that would have to be evicted.

Treat these classes as immutable. They are not frozen, because that makes them three times slower to
create.
"""

from attrs import define, field

from classads.ad import ClassAd
from negotiator.cycle.jobs.limits import NO_LIMITS, Limits
from negotiator.cycle.slots import devices
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.table import Slots
from negotiator.model.jobs import schedd_of
from negotiator.model.plan import Cause
from negotiator.model.resources import Resources, resources_of, with_returned


@define
class SlotClaim:
    """The claim on a static or dynamic slot. `row` is None if only the parent's ad lists the slot."""

    slot: str
    row: int | None
    submitter: str
    weight: float
    resources: Resources
    retires_at: int
    job: str | None = None
    schedd: str | None = None


@define
class Child:
    """A dynamic slot's claim, with its `CurrentRank`."""

    claim: SlotClaim
    rank: float


@define
class Victim:
    """A claim to evict. `rule` is the sentence that tells the user why."""

    claim: SlotClaim
    cause: Cause
    rule: str


@define
class Offer:
    """One slot that a job could get.

    `cost` is the weight charged to the submitter, and `takes` is what a partitionable slot gives up.
    """

    row: int
    cost: float
    takes: Resources = field(factory=dict)
    victims: tuple[Victim, ...] = ()
    limits: Limits = NO_LIMITS
    numa_node: int | None = None
    exact: bool = False  # for gangs: divide a partitionable slot even under `--stock`

    @property
    def preempts(self) -> Cause | None:
        """The kind of preemption. It is priority if any one victim is evicted by priority."""
        for victim in self.victims:
            if victim.cause is Cause.PRIORITY:
                return Cause.PRIORITY
        return Cause.RANK if self.victims else None


def after_evicting(slots: BaseSlots, parent: ClassAd, claim: SlotClaim) -> ClassAd:
    """A partitionable slot with the resources and devices of one of its claims added back."""
    free = {name: parent.number(name, 0) for name in claim.resources}
    slot = parent.updated(with_returned(free, claim.resources))
    if slots.tracks_devices and claim.row is not None and claim.resources.get("gpus"):
        return slot.updated(devices.returned(parent, [slots.ads[claim.row]]))
    return slot


def claim_on(slots: Slots, row: int) -> SlotClaim:
    ad = slots.ads[row]
    return SlotClaim(
        slot=slots.names[row],
        row=row,
        submitter=slots.charged_to[row] or slots.holder[row] or "",
        weight=float(slots.weight[row]),
        resources=resources_of(ad),
        retires_at=slots.now + _retirement_left(slots, row, ad),
        job=ad.string("JobId"),
        schedd=schedd_of(ad),
    )


def _retirement_left(slots: Slots, row: int, ad: ClassAd) -> int:
    left = float(slots.retirement_left[row])
    if "RetirementTimeRemaining" not in ad:
        granted, started = slots.attribute(ad, "maxjobretirementtime"), ad.number("JobStart")
        if isinstance(granted, int | float) and started is not None:
            left = started + granted - slots.now
    return int(min(left, 2**31)) if left > 0 else 0
