"""Chooses the claims to evict so that the placed members fit, and prices them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from negotiator.cycle.gang_search.partial_placement import PartialPlacement, SlotRemainder, copies, minus
from negotiator.cycle.gang_search.problem import (
    EvictableClaim,
    OutOfSteps,
    Placement,
    Problem,
    StepBudget,
    VictimGang,
)

Pricing = Callable[[EvictableClaim], float]
own_price: Pricing = attrgetter("price")

_MOST_CLAIMS_SEARCHED = 24
_COVER_STEPS = 500


class Gap(NamedTuple):
    """An amount of one resource that must be freed by evicting some of these claims."""

    claims: tuple[EvictableClaim, ...]
    resource: int
    amount: int

    def lacks(self, victims: Iterable[EvictableClaim]) -> int:
        return self.amount - sum(claim.room[self.resource] for claim in victims if claim in self.claims)


class MarginalPrice(NamedTuple):
    """What one more member on a slot adds to the price, and how many members fit for that price."""

    price: float
    places: int
    gang: str = ""  # between equal quotes, keeps to one running gang


def price_of(victims: Iterable[EvictableClaim]) -> int:
    by_gang = _by_gang(victims)
    return sum(
        gang.price([claim.id for claim in claims]) if gang else sum(claim.price for claim in claims)
        for gang, claims in by_gang.items()
    )


def pricings(problem: Problem) -> list[Pricing]:
    """Return the ways to price one claim for the greedy pass. A gang member may be priced alone, as a share
    of its gang, or as the whole gang.
    """
    by_gang = _by_gang(claim for claims in problem.claims.values() for claim in claims if claim.gang)
    if not by_gang:
        return [own_price]
    wholes = {gang: price_of(claims) for gang, claims in by_gang.items()}
    members = [claim for claims in by_gang.values() for claim in claims]
    alone = {claim: price_of([claim]) for claim in members}
    share = {claim: wholes[claim.gang] / len(by_gang[claim.gang]) for claim in members}
    whole = {claim: wholes[claim.gang] for claim in members}
    return [_priced(alone), _priced(share), *([] if alone == whole else [_priced(whole)])]


def _priced(prices: Mapping[EvictableClaim, float]) -> Pricing:
    return lambda claim: prices.get(claim, claim.price)


def lost_anyway(problem: Problem, victims: Sequence[EvictableClaim]) -> list[EvictableClaim]:
    """The other claims of the running gangs that these victims bring down."""
    taken = _by_gang(claim for claim in victims if claim.gang)
    if not taken:
        return []
    every = _by_gang(claim for claims in problem.claims.values() for claim in claims if claim.gang in taken)
    chosen = set(victims)
    fallen = [gang for gang in taken if price_of(taken[gang]) == price_of(every[gang])]
    return [claim for gang in fallen for claim in every[gang] if claim not in chosen]


def marginal_price(
    partial: PartialPlacement, role: int, slot: int, option: int, pricing: Pricing
) -> MarginalPrice:
    tiers = partial.tiers(slot)
    if not tiers[-1].claims:
        return MarginalPrice(0, 1)
    take = partial.problem.offers[role][slot].options[option]
    after = partial.tiers_after(role, slot, take)
    victims = good_cover(gaps_in(after), pricing)
    if not victims:
        return MarginalPrice(0, 1)
    before = good_cover(gaps_in(tiers), pricing) if slot in partial.on_slot else []
    left = after[-1].left
    for claim in after[-1].claims:
        if claim not in victims:
            left = minus(left, claim.room)
    price = sum(map(pricing, victims)) - sum(map(pricing, before))
    return MarginalPrice(
        max(0, price), 1 + copies(left, take), victims[0].gang.name if victims[0].gang else ""
    )


def choose_victims(partial: PartialPlacement, pricing: Pricing = own_price) -> Placement:
    """Finish a placement by choosing the cheapest victims that make room for its members."""
    victims: list[EvictableClaim] = []
    gang_gaps: list[Gap] = []
    first_guess: list[EvictableClaim] = []
    for slot in partial.on_slot if partial.claims else ():
        gaps = gaps_in(partial.tiers(slot))
        if any(claim.gang for gap in gaps for claim in gap.claims):
            gang_gaps += gaps
            first_guess += good_cover(gaps, pricing)
        else:
            victims += best_cover(gaps, good_cover(gaps, own_price), price_of)
    victims += best_cover(gang_gaps, first_guess, price_of)
    return Placement(partial.all_members(), tuple(victims), price_of(victims))


def least_price(tiers: Sequence[SlotRemainder]) -> int:
    """Return a lower bound on the price of this slot's victims, whatever gangs they belong to."""
    gaps = gaps_in(tiers)
    return _plain_sum(best_cover(gaps, good_cover(gaps, own_price), _plain_sum))


def _plain_sum(victims: Iterable[EvictableClaim]) -> int:
    return sum(claim.price for claim in victims)


def gaps_in(tiers: Sequence[SlotRemainder]) -> list[Gap]:
    gaps = []
    for _, claims, left in tiers:
        if claims:
            offered = (
                claims[0].room if len(claims) == 1 else map(sum, zip(*[c.room for c in claims], strict=True))
            )
            lacking = enumerate(minus(tuple(offered), left))
            gaps += [Gap(claims, resource, amount) for resource, amount in lacking if amount > 0]
    return gaps


def good_cover(gaps: Sequence[Gap], pricing: Pricing) -> list[EvictableClaim]:
    """Greedily choose claims that cover every deficit, the cheapest for what they free first, and drop any
    that are not needed.
    """
    if all(len(gap.claims) == 1 for gap in gaps):
        return list(dict.fromkeys(gap.claims[0] for gap in gaps))
    chosen: list[EvictableClaim] = []
    for gap in gaps:
        lacking, resource = gap.lacks(chosen), gap.resource
        if lacking <= 0:
            continue
        useful = [claim for claim in gap.claims if claim.room[resource] and claim not in chosen]
        for claim in sorted(useful, key=lambda claim: pricing(claim) / min(claim.room[resource], lacking)):
            chosen.append(claim)
            lacking -= claim.room[resource]
            if lacking <= 0:
                break
    return _without_spares(gaps, sorted(chosen, key=pricing, reverse=True))


def _without_spares(gaps: Sequence[Gap], victims: list[EvictableClaim]) -> list[EvictableClaim]:
    if len(victims) < 2:
        return victims
    lacking = [gap.lacks(victims) for gap in gaps]
    kept = []
    for claim in victims:
        without = [
            amount + (claim.room[gap.resource] if claim in gap.claims else 0)
            for gap, amount in zip(gaps, lacking, strict=True)
        ]
        if max(without) > 0:
            kept.append(claim)
        else:
            lacking = without
    return kept


def best_cover(
    gaps: Sequence[Gap], known: list[EvictableClaim], price: Callable[[list[EvictableClaim]], int]
) -> list[EvictableClaim]:
    """Improve on a known cover by branch and bound, where the claims are few enough."""
    candidates = {claim for gap in gaps for claim in gap.claims}
    if len(candidates) == len(known) or len(candidates) > _MOST_CLAIMS_SEARCHED:
        return known
    best, best_price, steps = known, price(known), StepBudget(_COVER_STEPS)

    def extend(chosen: list[EvictableClaim], barred: frozenset[EvictableClaim]) -> None:
        nonlocal best, best_price
        steps.spend()
        cost = price(chosen)
        if cost >= best_price:
            return
        gap = next((gap for gap in gaps if gap.lacks(chosen) > 0), None)
        if gap is None:
            best, best_price = _without_spares(gaps, chosen), cost
            return
        tried = set()
        for claim in sorted(gap.claims, key=own_price):
            if claim.room[gap.resource] and claim not in barred:
                barred |= {claim}
                kind = claim if claim.gang else (claim.room, claim.roles)
                if kind not in tried:
                    tried.add(kind)
                    extend([*chosen, claim], barred)

    with suppress(OutOfSteps):
        extend([], frozenset())
    return best


def _by_gang(claims: Iterable[EvictableClaim]) -> dict[VictimGang | None, list[EvictableClaim]]:
    by_gang: dict[VictimGang | None, list[EvictableClaim]] = defaultdict(list)
    for claim in claims:
        by_gang[claim.gang].append(claim)
    return by_gang
