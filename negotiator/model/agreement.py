"""How far the decisions of shadow mode agree with those of `condor_negotiator`. Field names are stored."""

from collections.abc import Collection, Mapping
from enum import StrEnum

from attrs import astuple, evolve, field, frozen

LEAST_SLOTS = 20  # to hand out before there is a verdict
LEAST_AGREEMENT = 0.9

Grants = Mapping[str, Collection[str]]
"""The slots that each submitter got in one cycle. A partitionable slot counts once."""


class ShadowVerdict(StrEnum):
    TOO_EARLY = "too-early"
    AGREES = "agrees"
    DIFFERS = "differs"


@frozen
class SlotTally:
    """Slots handed to one submitter, summed over the paired cycles."""

    ours: int = 0
    theirs: int = 0
    both: int = 0  # the smaller of the two numbers in each cycle
    same_slot: int = 0

    def __add__(self, other: "SlotTally") -> "SlotTally":
        return SlotTally(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def either(self) -> int:
        return self.ours + self.theirs - self.both

    @property
    def agreement(self) -> float | None:
        return self.both / self.either if self.either else None


@frozen
class ShadowTotals:
    """The totals since the shadow first ran with this policy."""

    since: int = 0
    policy_digest: str = ""
    cycles: int = 0  # of the pool's negotiator, each paired with one of ours
    our_matches: int = 0
    their_matches: int = 0  # as its Negotiator ad counts them, claimed or not
    submitters: Mapping[str, SlotTally] = field(factory=dict)

    def with_grants(self, ours: Grants, theirs: Grants) -> "ShadowTotals":
        submitters = dict(self.submitters)
        for name in {*ours, *theirs}:
            our, their = set(ours.get(name, ())), set(theirs.get(name, ()))
            tally = SlotTally(len(our), len(their), min(len(our), len(their)), len(our & their))
            submitters[name] = submitters.get(name, SlotTally()) + tally
        return evolve(self, submitters=submitters)

    @property
    def overall(self) -> SlotTally:
        return sum(self.submitters.values(), SlotTally())

    @property
    def verdict(self) -> ShadowVerdict:
        overall = self.overall
        if overall.either < LEAST_SLOTS:
            return ShadowVerdict.TOO_EARLY
        return (
            ShadowVerdict.AGREES
            if overall.both >= LEAST_AGREEMENT * overall.either
            else ShadowVerdict.DIFFERS
        )

    def most_different_first(self) -> list[tuple[str, SlotTally]]:
        return sorted(self.submitters.items(), key=lambda item: (item[1].both - item[1].either, item[0]))

    @property
    def summary(self) -> str:
        overall, verdict = self.overall, self.verdict
        if verdict is ShadowVerdict.TOO_EARLY:
            return f"Too early: a verdict needs {LEAST_SLOTS} slots handed out and has {overall.either}."
        stance = "agrees with" if verdict is ShadowVerdict.AGREES else "differs from"
        figures = f"{overall.both} of {overall.either} slots ({overall.agreement:.0%})"
        return f"The shadow {stance} the pool's negotiator: {figures} went to the same submitters."
