"""One submitter's turn in a small cycle."""

from collections.abc import Hashable

from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.fair_share.base_turn import BaseTurn
from negotiator.cycle.jobs.requests import Request
from negotiator.simulation.small_cycle.candidates import SmallCandidates
from negotiator.simulation.small_cycle.cycle import KindRequest, SmallCycle
from negotiator.simulation.small_cycle.openings import Openings
from negotiator.simulation.small_cycle.scope import NeedsEngine

_MOST_MATCHES = 40  # beyond this, the engine is quicker


class SmallTurn(BaseTurn):
    cycle: SmallCycle

    def __init__(
        self, cycle: SmallCycle, submitter: Submitter, group: GroupNode, allowance: Allowance
    ) -> None:
        super().__init__(cycle, submitter, group, allowance)
        self._list: tuple[Request, SmallCandidates] | None = None
        self._first_judged: dict[Hashable, tuple[Request | None, int]] = {}
        self._saw_costly_slot = False

    def _serve(self, request: Request) -> bool:
        assert isinstance(request, KindRequest)
        cycle, kind = self.cycle, request.kind
        if kind.limits and cycle.ledger.limit_reached(kind.limits):
            return False
        if (candidates := self._candidates_for(request)) is None:
            return False
        offer = candidates.take()
        self._saw_costly_slot |= candidates.refused_for_cost
        if offer is None:
            self._refused_for_cost |= candidates.refused_for_cost
            return False
        if len(cycle.ledger.matches) >= _MOST_MATCHES:
            raise NeedsEngine
        cycle.ledger.grant(request.jobs.popleft(), self.submitter, offer, self.group)
        self.allowance.spend(offer.cost, idle=not offer.victims)
        if request.jobs:
            candidates.put_back(offer)
        return True

    def _candidates_for(self, request: KindRequest) -> SmallCandidates | None:
        if self._list and self._list[0] is request and self._list[1].still_valid():
            return self._list[1]
        cycle, self._list = self.cycle, None
        openings = Openings(cycle, self.submitter, self.group, request.kind, self.allowance.idle_only)
        if self._may_share_a_list(request) and (openings or self._saw_costly_slot):
            raise NeedsEngine
        if not openings:
            return None
        candidates = SmallCandidates(cycle, self.submitter, request.jobs.first.ad, self.allowance, openings)
        self._list = request, candidates
        return candidates

    def _may_share_a_list(self, request: KindRequest) -> bool:
        """Whether the engine might reuse, for these jobs, the slots that it ranked for a similar kind of job.

        It can rank slots once for both kinds. If a match has been made since, a fresh ranking may differ.
        """
        matches = len(self.cycle.ledger.matches)
        first, matches_then = self._first_judged.setdefault(request.kind.request_key, (request, matches))
        if first is not request:
            self._first_judged[request.kind.request_key] = None, matches_then
        return first is not request and matches_then < matches
