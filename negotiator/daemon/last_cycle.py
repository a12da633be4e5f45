"""What the daemon keeps of its latest cycle."""

from collections.abc import Mapping

from attrs import field, frozen

from negotiator.model.jobs import JobKey
from negotiator.model.plan import Plan, Unmatched
from negotiator.model.snapshot import Snapshot


@frozen
class LastCycle:
    """The results of the latest cycle, for queries and the status page."""

    number: int = 0
    plan: Plan = field(factory=lambda: Plan(now=0))
    waiting: Mapping[JobKey, Unmatched] = field(factory=dict)
    snapshot: Snapshot = field(factory=lambda: Snapshot((), (), 0))
    seconds: tuple[float, ...] = ()  # the durations of the latest cycles, oldest first
