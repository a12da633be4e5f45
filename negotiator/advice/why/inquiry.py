"""A cycle that has been run in order to be questioned, with what happened before it."""

from collections.abc import Sequence
from functools import cached_property

from attrs import frozen

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.advice.what_if import idle_reasons
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.build_plan import plan_of
from negotiator.cycle.negotiation import run_cycle
from negotiator.model.events import Evicted, Matched
from negotiator.model.gang.members import expand
from negotiator.model.jobs import submitter_of
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy


@frozen
class Past:
    """Events, the latest first, and jobs that a snapshot leaves out, such as those that have ended."""

    matches: Sequence[Matched] = ()
    evictions: Sequence[Evicted] = ()
    jobs: Sequence[ClassAd] = ()


class Inquiry:
    def __init__(self, snapshot: Snapshot, policy: Policy, past: Past) -> None:
        self.snapshot, self.policy, self.past = snapshot, policy, past
        self.cycle = run_cycle(snapshot, policy)
        self.plan = plan_of(self.cycle)
        self.waiting = dict(idle_reasons(self.plan))
        self.matched = {match.key: match for match in self.plan.matches}

    @cached_property
    def jobs(self) -> list[ClassAd]:
        """The snapshot's, with gang ads expanded."""
        return [job for ad in self.snapshot.jobs for job in _expanded(ad)]

    @cached_property
    def evictions(self) -> list[Evicted]:
        """Those that this cycle would order, and then those of the past."""
        slots, plan = self.cycle.slots, self.plan
        ads = dict(zip(slots.names, slots.ads, strict=True))
        ordered = (Evicted.ordered(each, ads.get(each.slot, ClassAd()), plan.now) for each in plan.evictions)
        return [*ordered, *self.past.evictions]

    def submitter(self, job: ClassAd) -> Submitter:
        return self.cycle.submitters.peek(submitter_of(job, self.policy.uid_domain))

    def presented(self, job: ClassAd) -> ClassAd:
        submitter = self.submitter(job)
        return self.cycle.as_presented(job, submitter, submitter.group)


def _expanded(ad: ClassAd) -> list[ClassAd]:
    try:
        return expand(ad)
    except InputError:  # the plan says what is wrong with it
        return [ad]
