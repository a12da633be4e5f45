"""Slots with `WantAdRevaluate`, which take one match after another."""

from negotiator.cycle.state.cycle import Cycle


def offer_again(cycle: Cycle, row: int) -> bool:
    """If it is such a slot, count a match in its `CurMatches`, keep it on offer, and return True."""
    slots = cycle.slots
    ad = slots.ads[row]
    if (
        not (ad.entry("wantadrevaluate") and ad.flag("WantAdRevaluate"))
        or slots.divisible[row]
        or cycle.held[row]
    ):
        return False
    cycle.ledger.reopen(row)
    return True
