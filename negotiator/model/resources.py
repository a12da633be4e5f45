"""Amounts of CPUs, memory, disk and other resources, added and subtracted exactly."""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from classads.ad import ClassAd

Amount = int | float
Resources = Mapping[str, Amount]
"""Amounts by lower-case resource name: `{"cpus": 0.1, "memory": 512}`."""

_STANDARD_RESOURCES = ("cpus", "memory", "disk", "gpus")
_VAST = 2**62


def exact(amount: Amount) -> int | Fraction:
    """The amount as an exact decimal, so that ten jobs of 0.1 CPU fill one CPU."""
    return amount if isinstance(amount, int) else Fraction(repr(amount))


def plus(left: Amount, right: Amount) -> Amount:
    if not (abs(left) < _VAST and abs(right) < _VAST):  # also catches infinity and NaN
        return float(left) + right
    if left % 1 == 0 == right % 1:
        return int(left) + int(right)
    total = exact(left) + exact(right)
    return int(total) if total.denominator == 1 else float(total)


def minus(left: Amount, right: Amount) -> Amount:
    return left - right if type(left) is int is type(right) else plus(left, -right)


def with_returned(free: Resources, returned: Resources) -> dict[str, Amount]:
    """What a slot has free once a claim has given back its resources."""
    return {name: plus(amount, returned.get(name, 0)) for name, amount in free.items()}


def amount_of(value: object) -> Amount | None:
    """The value of a `Request...` or `Consumption...` attribute, if it is a valid amount."""
    return value + 0 if isinstance(value, (int, float)) and value >= 0 else None


def taken_by(requests: Mapping[str, object], *, needs_cpu: bool = True) -> dict[str, Amount]:
    """What a job takes from a partitionable slot, given the values of its `Request...` attributes.

    A request that is not a positive number counts as none, and a job with no request for CPUs takes one.
    """
    asked = {name: amount for name, value in requests.items() if (amount := amount_of(value))}
    return {"cpus": int(needs_cpu)} | asked


@lru_cache(maxsize=256)
def resource_names(machine_resources: str | None) -> tuple[str, ...]:
    """The resources that a slot hands out, given its `MachineResources`."""
    if machine_resources is None:
        return _STANDARD_RESOURCES
    names = machine_resources.lower().replace(",", " ").split()
    return tuple(name for name in names if name != "swap")


def resources_of(slot: ClassAd) -> dict[str, Amount]:
    """What a slot has: for a partitionable one, what is still free."""
    amounts = {name: slot.number(name) for name in resource_names(slot.string("MachineResources"))}
    return {name: amount for name, amount in amounts.items() if amount is not None}
