"""The entry point of the search: places a gang's minimum in free resources, or else with the cheapest
evictions, and then adds further members.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from attrs import evolve

from negotiator.cycle.gangs.search.board import PLENTY, Board
from negotiator.cycle.gangs.search.bounds import demands_of, nearest_miss, rooms, shortage, total_shortage
from negotiator.cycle.gangs.search.filling import Filler
from negotiator.cycle.gangs.search.layout import Layout
from negotiator.cycle.gangs.search.lineups import certain, has_arrived, headcount, is_whole
from negotiator.cycle.gangs.search.mixing import by_mixing
from negotiator.cycle.gangs.search.problem import (
    Budget,
    Cell,
    Group,
    OutOfSteps,
    Placement,
    Problem,
    Refusal,
    Rule,
    Seat,
    Shortage,
    Steps,
    Tie,
    Unit,
)
from negotiator.cycle.gangs.search.quick import QuickPass
from negotiator.cycle.gangs.search.sparing import board_after, without_needless_victims
from negotiator.cycle.gangs.search.thorough import ThoroughSearch
from negotiator.cycle.gangs.search.victims import Pricing, own_price, pricings, settle

SEARCH_STEPS = 200_000
_POLISH_SHARE = 10  # bettering a placement gets this fraction of the steps that finding one does
_QUICK_STEPS_PER_SLOT = 40
_SMALL_DOMAIN = 64
_UNBEATEN = float("inf")


def place(problem: Problem, steps: int = SEARCH_STEPS) -> Placement | Refusal:
    """Place at least the gang's minimum, whose jobs must all have arrived. `steps` bounds the search."""
    rules = list(dict.fromkeys(tie.rule for unit in problem.gang.walk() for tie in unit.ties))
    required = [rule for rule in rules if rule.required]
    preferred = [rule for rule in rules if not rule.required]
    layout = Layout(problem, required)
    if is_whole(problem.gang) and headcount(problem.gang) >= problem.total:
        return _at_full_size(problem, required, preferred, steps) or _grown(layout, Placement(()))
    attempt = _Attempt(layout, steps)
    found = attempt.in_free_room()
    if found and (full := _at_full_size(problem, required, preferred, steps)):
        return full
    if not found and problem.claims:
        attempt = _Attempt(layout, steps)
        found = attempt.by_evicting()
    if not found:
        return attempt.refusal()
    return _grown(layout, _with_preferences(problem, found, required, preferred, steps))


def _with_preferences(
    problem: Problem, found: Placement, required: list[Rule], preferred: list[Rule], steps: int
) -> Placement:
    """Keep each preferred rule, in the order written, that can be kept at no greater price."""
    hard = required
    for rule in preferred:
        attempt = _Attempt(Layout(problem, [*hard, rule]), steps // _POLISH_SHARE)
        kept = attempt.by_evicting() if found.victims else attempt.in_free_room()
        if kept and kept.price <= found.price:
            found, hard = kept, [*hard, rule]
    return found


def _at_full_size(
    problem: Problem, required: list[Rule], preferred: list[Rule], steps: int
) -> Placement | None:
    """Try to place every waiting member at once, so that an elastic gang's first members do not block the
    rest.
    """
    if certain(problem.gang) == {cell: cell.waiting for cell in problem.gang.all_cells() if cell.waiting}:
        return None
    originals: dict[Cell, Cell] = {}
    budgets = tuple(Budget(budget.soft, budget.soft) for budget in problem.budgets)
    full = evolve(problem, gang=_inelastic(problem.gang, originals), budgets=budgets)
    found = _Attempt(Layout(full, required), steps // _POLISH_SHARE).in_free_room()
    if not found:
        return None
    seats = _with_preferences(full, found, required, preferred, steps).seats
    return Placement(tuple(Seat(originals[cell], slot, way) for cell, slot, way in seats))


def _inelastic(unit: Unit, originals: dict[Cell, Cell]) -> Unit:
    """A copy that needs every member there is."""
    groups = []
    for group in unit.groups:
        units = tuple(_inelastic(inner, originals) for inner in group.units if has_arrived(inner))
        groups.append(Group(len(units), units))
    cells = tuple(evolve(cell, minimum=cell.running + cell.waiting) for cell in unit.cells)
    originals.update(zip(cells, unit.cells, strict=True))
    copy = Unit(cells, tuple(groups))
    ties = (
        evolve(tie, cells=tuple(c for c in copy.all_cells() if c.role in tie.rule.roles)) for tie in unit.ties
    )
    return evolve(copy, ties=tuple(ties))


def _grown(layout: Layout, placement: Placement) -> Placement:
    """Add the members beyond the minimum that fit. Nobody is evicted for them."""
    problem = layout.problem
    if len(placement.seats) == sum(cell.waiting for cell in problem.gang.all_cells()):
        return placement
    board = board_after(layout, placement, placement.victims, [budget.soft for budget in problem.budgets])
    filler = Filler(board, lambda _: 0, {}, Steps(PLENTY), prefers=True)
    QuickPass(filler, Counter()).seat_extras()
    return evolve(placement, seats=board.all_seats())


def _quick_steps(problem: Problem, slots: int) -> Steps:
    members = sum(cell.waiting for cell in problem.gang.all_cells())
    return Steps(SEARCH_STEPS + _QUICK_STEPS_PER_SLOT * (slots * len(problem.offers) + members))


class _Attempt:
    """A search under one set of required rules. If the whole gang is packed, each domain is searched
    separately.
    """

    def __init__(self, layout: Layout, steps: int) -> None:
        self._layout = layout
        self._problem = problem = layout.problem
        self._steps = steps
        self._gave_up = False
        self._misses: list[Shortage | None] = []
        self._certain = certain(problem.gang)
        self._lacking = problem.total - headcount(problem.gang, self._certain) if problem.total else 0
        cells = list(problem.gang.all_cells())
        self._waiting = {cell: cell.waiting for cell in cells if cell.waiting}
        self._outer = [
            tie
            for tie in problem.gang.ties
            if not tie.rule.max_skew and tie.rule in layout.hard and len(tie.cells) == len(cells)
        ]
        self._board = Board(layout, {}, [budget.hard for budget in problem.budgets])

    def in_free_room(self) -> Placement | None:
        for _ in self._regions():
            if found := self._quickly(own_price) or self._thoroughly(_UNBEATEN, cheapest=False):
                return found
        return None

    def by_evicting(self) -> Placement | None:
        board = self._board = Board(self._layout, self._problem.claims, self._board.budgets)
        ways = pricings(self._problem)
        found: list[tuple[Placement, dict[Tie, int]]] = []
        for _ in self._regions():
            quick = [placement for pricing in ways if (placement := self._quickly(pricing))]
            cheapest = min(quick, key=lambda placement: placement.price, default=None)
            if cheapest := cheapest or self._thoroughly(_UNBEATEN, cheapest=False):
                found.append((cheapest, {pack: board.bound[pack] for pack in self._outer}))
        if not found:
            return None
        found.sort(key=lambda pair: pair[0].price)
        best = without_needless_victims(self._layout, found[0][0])
        self._steps //= _POLISH_SHARE
        for _, domains in found:
            board.bound.update(domains)
            best = self._thoroughly(best.price, cheapest=True) or best
        return best if best is found[0][0] else without_needless_victims(self._layout, best)

    def refusal(self) -> Refusal:
        """Explain the failure, naming a shortage of resources or limits before one of domains."""
        board = self._board
        anywhere = Board(Layout(self._problem, ()), board.claims, board.budgets)
        if short := self._shortage(anywhere):
            return Refusal(short)
        misses = [miss for miss in self._misses if miss]
        if len(misses) == len(self._misses) and misses:
            return Refusal(max(misses, key=lambda miss: miss.have / miss.need), topology=True)
        self._board = anywhere
        return Refusal(None, self._gave_up, bool(self._layout.hard and self._quickly(own_price)))

    def _shortage(self, board: Board) -> Shortage | None:
        short = shortage(board, self._certain)
        if short or self._lacking <= 0:
            return short
        running = sum(cell.running for cell in self._problem.gang.all_cells())
        return total_shortage(board, self._problem.total - running)

    def _regions(self) -> Iterator[None]:
        """Bind the outer packs in each way that counting does not rule out."""
        board = self._board
        open_packs = [pack for pack in self._outer if pack not in board.bound]
        seen = set()
        options = sorted(self._options(open_packs), key=lambda option: option[0])
        for _, domains in options:
            mark = board.mark()
            for pack, domain in zip(open_packs, domains, strict=True):
                board.bind(pack, domain)
            kind = self._signature(open_packs) if len(options) > 1 else None
            if kind not in seen:
                seen.add(kind)
                short = self._shortage(board)
                if short and not short.rule and self._outer:
                    short = evolve(short, rule=self._outer[-1].rule, domain=board.bound[self._outer[-1]])
                self._misses.append(short)
                if not short:
                    yield
            board.undo(mark)

    def _signature(self, packs: Sequence[Tie]) -> object:
        """Return a key that is equal for interchangeable small domains, so that only one of them is
        searched.
        """
        domains = tuple(self._board.bound[pack] for pack in packs)
        slots = self._layout.members[packs[0].rule][domains[0]]
        return self._layout.signature(slots) if len(packs) == 1 and len(slots) <= _SMALL_DOMAIN else domains

    def _options(self, packs: Sequence[Tie]) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Domains for these packs, in order: the tightest that holds every member, else the roomiest."""
        board = self._board
        if not packs:
            yield (), ()
            return
        rule, everyone = packs[0].rule, sum(self._waiting.values())
        needed = demands_of(board, self._certain.items())
        room = rooms(board, {**dict.fromkeys(demands_of(board, self._waiting.items()), 0), **needed}, rule)
        if not room:
            self._misses.append(nearest_miss(board, needed or demands_of(board, self._waiting.items()), rule))
        is_elastic = everyone > sum(self._certain.values())
        for domain, places in room.items():
            mark = board.mark()
            board.bind(packs[0], domain)
            order = (1, -places) if is_elastic and places < everyone else (0, places)
            inner = list(self._options(packs[1:]))
            board.undo(mark)
            yield from (((*inner_order, *order), (domain, *domains)) for inner_order, domains in inner)

    def _quickly(self, pricing: Pricing) -> Placement | None:
        """Run the greedy pass: first by the members' preferences, then avoiding the slots that other roles
        need most.
        """
        board = self._board
        places: Counter[int] = Counter()
        wanted: Counter[int] = Counter()
        slots = 0
        for (role, region), count in demands_of(board, self._waiting.items()).items():
            wanted[role] += count
            places[role] += sum(board.places_on(role, board.layout.slots(role, region)))
            slots = max(slots, len(board.layout.slots(role, region)))
        pressure = {role: count / max(1, places[role] - count + 1) for role, count in wanted.items()}
        for thrifty in (False, True):
            prefers = not thrifty and not board.claims
            steps = _quick_steps(self._problem, slots)
            filler = Filler(board, pricing, pressure if thrifty else {}, steps, prefers=prefers)
            mark = board.mark()
            try:
                if QuickPass(filler, places).seat_minimum():
                    return settle(board, pricing)
            except OutOfSteps:
                continue
            finally:
                board.undo(mark)
        return None

    def _thoroughly(self, dearest: float, *, cheapest: bool) -> Placement | None:
        """A region may use half of the steps that are left, so that a hard one does not starve the next."""
        granted = self._steps // 2
        steps = Steps(granted)
        search = ThoroughSearch(self._board, steps, dearest, cheapest=cheapest)
        with suppress(OutOfSteps):
            search.run()
        self._gave_up |= steps.left < 0
        self._steps -= granted - max(steps.left, 0)
        if steps.left < 0 and not cheapest:
            with suppress(OutOfSteps):
                return by_mixing(self._board, Steps(granted))
        return search.best
