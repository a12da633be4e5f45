"""Slots with `WantAdRevaluate`, which take one match after another."""

from negotiator.cycle.state.cycle import Cycle


def offer_again(cycle: Cycle, row: int) -> bool:
    """If the slot has `WantAdRevaluate`, keep it on offer after a match and return True."""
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
