"""Parses `SLOT_TYPE_<n>`, and works out how much of each resource every slot gets."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import chain, repeat

import attrs

from policies.knob_types import KnobType
from policies.language.values import BadValue, quoted

_NUMBER = r"([0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})"
_SHARE = re.compile(rf"{_NUMBER}\s*(?:(%)|/\s*{_NUMBER}|([kmgtp])i?b?)?")
_STANDARD = {"cpus": "cpus", "ram": "memory", "memory": "memory", "disk": "disk"}
_SWAP = ("swap", "virtualmemory")
_LEAST = {"cpus": 1, "memory": 1}
_KNOBS = {"Cpus": "NUM_CPUS", "Memory": "MEMORY", "Disk": "DISK"}
_SYNTAX = "write a share like 25% or 1/4, or a list like cpus=2, memory=4096, disk=auto"


@attrs.frozen
class ResourceShare:
    """How much of one resource a slot asks for: a fraction of the machine, or an amount.

    With neither (`auto`), the slot gets an equal part of what the other slots leave.
    """

    fraction: Fraction | None = None
    amount: Fraction | None = None
    unit: str | None = None

    def of(self, resource: str, total: float) -> Fraction | None:
        """Return the amount of `resource` that this share is on a machine with `total`, or None for
        `auto`.
        """
        amount = self.amount if self.fraction is None else self.fraction * Fraction(total)
        if amount is None:
            return None
        if self.unit and resource in ("memory", "disk"):
            amount *= Fraction(1024) ** ("kmgtp".index(self.unit) - (resource == "memory"))
        # A startd counts the fractions of CPUs against the machine, although it advertises whole ones.
        return Fraction(max(amount if resource == "cpus" else math.floor(amount), _LEAST.get(resource, 0)))


@attrs.frozen
class SlotShares:
    """One slot type's shares, by lower-cased resource name. `rest` covers the resources not named."""

    named: dict[str, ResourceShare] = attrs.field(hash=False)
    rest: ResourceShare

    def amounts(self, totals: Mapping[str, float]) -> dict[str, Fraction | None]:
        known = {resource.lower() for resource in totals}
        shares = {}
        for name, share in self.named.items():
            standard = next((resource for word, resource in _STANDARD.items() if word.startswith(name)), None)
            if name in known or standard:
                shares[name if name in known else standard] = share
            elif share.amount and not any(word.startswith(name) for word in _SWAP):
                raise BadValue(f"this machine has no {quoted(name)}", f"declare MACHINE_RESOURCE_{name}")
        return {name: shares.get(name.lower(), self.rest).of(name.lower(), totals[name]) for name in totals}


def apportion(
    wishes: Sequence[Mapping[str, Fraction | None]], totals: Mapping[str, float]
) -> list[dict[str, float]]:
    """Return each slot's resources: the amount that it asked for, or an equal part of the remainder."""
    columns = [_amounts(name, total, [wish[name] for wish in wishes]) for name, total in totals.items()]
    return [dict(zip(totals, row, strict=True)) for row in zip(*columns, strict=True)]


def _amounts(resource: str, total: float, asked: Sequence[Fraction | None]) -> Iterator[float]:
    fixed, sharers = sum(filter(None, asked)), sum(amount is None for amount in asked)
    needed = fixed + sharers * _LEAST.get(resource.lower(), 0)
    if needed > total:
        raise BadValue(
            f"the slots need {float(needed):.12g} {resource}, and the machine has {total:.12g}",
            f"make fewer or smaller slots, or raise {_KNOBS.get(resource, f'MACHINE_RESOURCE_{resource}')}",
        )
    even, odd = divmod(math.floor(total - fixed), max(sharers, 1))
    # The remainder of a custom resource goes to the first slots. That of CPUs, memory or disk is unused.
    extras = chain(repeat(1, 0 if resource in _KNOBS else odd), repeat(0))
    for amount in asked:
        yield even + next(extras) if amount is None else math.floor(amount)


def _parse(text: str) -> SlotShares:
    separator = "\n" if "\n" in text else "," if "," in text else None
    named, rest = {}, ResourceShare()
    for item in re.sub(r"[ \t]*=[ \t]*", "=", text.lower()).split(separator):
        name, equals, share = item.strip().partition("=")
        if equals and name:
            named[name] = _share(share)
        elif name or equals:
            rest = _share(item)
            if rest.amount:
                raise BadValue(f"{quoted(item)} names no resource", _SYNTAX)
    return SlotShares(named, rest)


def _share(text: str) -> ResourceShare:
    text = text.strip(" \t,")
    if text in ("auto", "automatic"):
        return ResourceShare()
    if text in ("min", "minimal"):
        return ResourceShare(fraction=Fraction(1, 128))
    match = _SHARE.fullmatch(text)
    if match is None or (match[3] and not Fraction(match[3])):
        raise BadValue(f"{quoted(text)} is not a share", _SYNTAX)
    if match[2] or match[3]:
        return ResourceShare(fraction=Fraction(match[1]) / Fraction(match[3] or 100))
    return ResourceShare(amount=Fraction(match[1]), unit=match[4])


SLOT_SHARES = KnobType("shares", _parse)
