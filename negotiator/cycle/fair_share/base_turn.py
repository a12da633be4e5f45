"""The order in which a submitter's turn tries its jobs, and when the turn ends."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable
from math import floor, inf

from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.jobs.requests import Request
from negotiator.cycle.state.base import BaseCycle


class BaseTurn(ABC):
    """Matches one submitter's jobs until its allowance is spent, or none of them finds a slot."""

    def __init__(
        self, cycle: BaseCycle, submitter: Submitter, group: GroupNode, allowance: Allowance
    ) -> None:
        self.cycle, self.submitter, self.group, self.allowance = cycle, submitter, group, allowance
        self._headroom = headroom(cycle, submitter)
        self._queue = submitter.waiting()
        self._refused_for_cost = False

    def run(self) -> bool:
        """Take the turn. Return whether the submitter could use more with a larger allowance."""
        total = self.allowance.total
        heapq.heapify(self._queue)
        request = None
        while total.used < self._headroom and (not total.spent or self._may_preempt_by_rank()):
            if not (request or self._queue):
                return total.spent or self._refused_for_cost
            request = heapq.heappushpop(self._queue, request) if request else heapq.heappop(self._queue)
            # A request whose first job finds no slot is not tried again in this turn.
            if not (self._serve(request) and request.jobs):
                request = None
        return True

    def _may_preempt_by_rank(self) -> bool:
        cycle = self.cycle
        # Even if nothing can be preempted, a gang is then told that it is past its share.
        has_use = cycle.anything_preemptable or self.submitter in cycle.gangs.submitters
        return self.allowance.rank_past_limit and cycle.may_evict and cycle.anything_held and has_use

    @abstractmethod
    def _serve(self, request: Request) -> bool:
        """Try to match the request's first job. Return whether the request should be tried again."""


NewTurn = Callable[[Submitter, GroupNode, Allowance], BaseTurn]


def headroom(cycle: BaseCycle, submitter: Submitter) -> float:
    """How far the submitter is below its ceiling. Like HTCondor, it rounds the usage down."""
    ceiling = submitter.account.ceiling
    if ceiling is None or ceiling < 0:
        return inf
    return max(0.0, ceiling - floor(cycle.ledger.usage[submitter.name]))
