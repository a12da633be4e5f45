"""Two ways to divide an amount in proportion to weights."""

from collections.abc import Sequence
from math import inf


def divide(amount: float, weights: Sequence[float], wants: Sequence[float]) -> list[float]:
    """Divide `amount` by weight, giving nobody more than it wants. Zero weights share what is left
    equally.
    """
    if amount >= sum(wants):
        return list(wants)
    parts, unmet = [0.0] * len(wants), list(wants)
    for tier in (weights, [1.0] * len(wants)):
        while amount > 0 and (total := sum(w for w, want in zip(tier, unmet, strict=True) if want > 0)):
            offers = [amount * (w / total) if want > 0 else 0.0 for w, want in zip(tier, unmet, strict=True)]
            taken = list(map(min, offers, unmet))
            parts = [part + more for part, more in zip(parts, taken, strict=True)]
            unmet = [want - more for want, more in zip(unmet, taken, strict=True)]
            amount = 0.0 if taken == offers else amount - sum(taken)
    return parts


def top_up(amount: float, weights: Sequence[float], held: Sequence[float]) -> list[float]:
    """Divide `amount` so as to equalise held / weight, starting with those who hold least.

    A zero weight gets nothing, unless all weights are zero.
    """
    if not any(weights):
        weights = [1.0] * len(weights)
    level, total_weight = inf, 0.0
    for height, weight, has in sorted((h / w, w, h) for w, h in zip(weights, held, strict=True) if w):
        if height >= level:
            break
        amount += has
        total_weight += weight
        level = amount / total_weight
    return [max(0.0, level * weight - has) for weight, has in zip(weights, held, strict=True)]
