"""Says when the clock alone may have changed what the last cycle decided."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from classads.ad import ClassAd
from classads.allowance import AllowanceSpent, EvaluationAllowance
from classads.limits import COSTLY_STEPS
from classads.scalar import NamesRead
from negotiator.model.plan import Plan
from negotiator.pools import foresight
from negotiator.pools.startd.state import Slot
from policies.policy import Policy

WATCHED_JOBS = 1000
_MOST_PAIRS = 2000  # of a slot and a job; any others wait for NEGOTIATOR_INTERVAL
_MOST_STEPS = 200_000


class CycleAlarm:
    """Watches one plan's deadlines, and the pairs of a slot and an idle job whose match reads the clock."""

    def __init__(
        self,
        plan: Plan,
        policy: Policy,
        slot_ads: Sequence[ClassAd],
        slots: Mapping[str, Slot],
        jobs: Iterable[ClassAd],
    ) -> None:
        self.plan = plan
        claims = [claim for slot in slots.values() for claim in slot.claims]
        ends = foresight.deadlines(plan.memory, claims, policy)
        self._deadline = min((at for at in ends if at > plan.now), default=None)
        self._pairs: list[tuple[ClassAd, ClassAd]] = []
        offers = list(islice(foresight.offers(slot_ads, slots, plan.memory, policy), _MOST_PAIRS))
        with suppress(AllowanceSpent), EvaluationAllowance(total=_MOST_STEPS, each=COSTLY_STEPS):
            for pair in _reading_the_clock(offers, jobs, plan.now):
                self._pairs.append(pair)

    def rings(self, now: int) -> bool:
        if self._deadline is not None and self._deadline <= now:
            return True
        try:
            with EvaluationAllowance(total=_MOST_STEPS, each=COSTLY_STEPS):
                return any(foresight.would_match(slot, job, now) for slot, job in self._pairs)
        except AllowanceSpent:
            self._pairs.clear()
            return False


def _reading_the_clock(
    slots: Sequence[ClassAd], jobs: Iterable[ClassAd], now: int
) -> Iterator[tuple[ClassAd, ClassAd]]:
    """Yield the pairs that do not match yet but read the clock. Ads that look alike to them count once."""
    tried, job_kinds = 0, _Kinds()
    for job in filter(job_kinds.is_new, jobs):
        slot_kinds, read_of_job = _Kinds(), set[str]()
        for slot in filter(slot_kinds.is_new, slots):
            if (tried := tried + 1) > _MOST_PAIRS:
                return
            verdict = foresight.would_match(slot, job, now, reads := NamesRead())
            names = reads.my | reads.target | {"requirements"}
            slot_kinds.add(slot, names)
            read_of_job |= names
            if reads.clock and not verdict:
                yield slot, job
        job_kinds.add(job, read_of_job)


class _Kinds:
    def __init__(self) -> None:
        self._seen: dict[tuple[str, ...], set[Hashable]] = {}

    def add(self, ad: ClassAd, names: set[str]) -> None:
        keys = tuple(sorted(names))
        self._seen.setdefault(keys, set()).add(ad.signature(keys))

    def is_new(self, ad: ClassAd) -> bool:
        return not any(ad.signature(keys) in seen for keys, seen in self._seen.items())
