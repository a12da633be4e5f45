"""One submitter's turn: match its jobs in order, each to the best slot that its allowance covers."""

import heapq

from classads.ad import ClassAd
from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.fair_share.base_turn import BaseTurn
from negotiator.cycle.fair_share.depth_first import SkippedJobs
from negotiator.cycle.gangs.schedule import schedule_gang
from negotiator.cycle.gangs.wide_jobs import reserve_if_wide, widths_to_reserve
from negotiator.cycle.jobs.limits import fixed_limits
from negotiator.cycle.jobs.requests import GangRequest, Request
from negotiator.cycle.matching.candidates import Candidates
from negotiator.cycle.matching.reevaluation import offer_again
from negotiator.cycle.preemption.running_gangs import reprice_gangs
from negotiator.cycle.slots.carving import may_need_no_cpu
from negotiator.cycle.state.cycle import Cycle


class Turn(BaseTurn):
    """A turn in which requests are judged against the slot table, and gangs are placed."""

    cycle: Cycle

    def __init__(self, cycle: Cycle, submitter: Submitter, group: GroupNode, allowance: Allowance) -> None:
        super().__init__(cycle, submitter, group, allowance)
        self._list: tuple[Request, Candidates] | None = None
        depth_first = cycle.policy.negotiator_depth_first and not cycle.policy.corrections.fill_slots
        self._skipped = SkippedJobs(cycle) if depth_first else None

    def run(self) -> bool:
        wants_more = super().run()
        if self._skipped:
            self.submitter.leaves_jobs_to_schedd = self._skipped.restore() and not wants_more
        return wants_more

    def _serve(self, request: Request) -> bool:
        cycle = self.cycle
        if isinstance(request, GangRequest):
            self._list = None
            self._refused_for_cost |= schedule_gang(
                cycle, cycle.gangs.by_request[request], self.group, self.allowance
            )
            return False
        if (limits := fixed_limits(request.jobs.first.ad)) and cycle.ledger.limit_reached(limits):
            return False
        if (candidates := self._candidates_for(request)) is None:
            if not self.allowance.total.spent:
                reserve_if_wide(cycle, self.submitter, self.group, request.jobs.first)
            return False
        offer = candidates.take()
        if not candidates.reads <= request.keys:
            self._split(request, candidates)
        if offer is None:
            self._refused_for_cost |= candidates.refused_for_cost
            if not (candidates.refused_for_cost or candidates.rank_only):
                reserve_if_wide(cycle, self.submitter, self.group, request.jobs.first)
            return False
        cycle.ledger.grant(job := request.jobs.popleft(), self.submitter, offer, self.group)
        self.allowance.spend(offer.cost, idle=not offer.victims)
        if self._skipped:
            self._skipped.skip_after(request, job.ad, offer.row)
        if offer_again(cycle, offer.row) and not cycle.reuses_lists:
            self._list = None
        if offer.victims and reprice_gangs(cycle, offer.victims):
            self._list = None
        elif request.jobs:
            candidates.put_back(offer)
            if not candidates.reads <= request.keys:  # it read attributes in which the jobs may differ
                self._list = None
        return True

    def _candidates_for(self, request: Request) -> Candidates | None:
        """The list of slots for the request. None if it is known to be empty."""

        def presented() -> ClassAd:
            return self.cycle.as_presented(request.jobs.first.ad, self.submitter, self.group)

        if not (self._list and self._list[0] is request and self._list[1].still_valid(presented)):
            self._list = None
            if self._finds_nothing(request):
                return None
            self._list = request, Candidates(self.cycle, self.submitter, presented(), self.allowance)
        return self._list[1]

    def _finds_nothing(self, request: Request) -> bool:
        screen, job = self.cycle.screen, request.jobs.first
        # Evaluating may split a request, and each part of a wide one has its own chance of a reservation.
        if screen is None or may_need_no_cpu(job.ad) or widths_to_reserve(self.cycle, self.submitter, job):
            return False
        return screen.is_exhausted() or screen.rules_out(request)

    def _split(self, request: Request, candidates: Candidates) -> None:
        for other in request.split(candidates.reads):
            self.submitter.requests.append(other)
            heapq.heappush(self._queue, other)
