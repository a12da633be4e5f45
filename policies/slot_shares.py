"""`SLOT_TYPE_n`: what share of the machine each slot asks for, and what it then gets."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction

import attrs

from policies.kinds import Kind
from policies.language.values import BadValue, quoted

_MEGABYTES = {"k": Fraction(1, 1024), "m": 1, "g": 1024, "t": 1024**2, "p": 1024**3}
_NUMBER = r"([0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})"
_SHARE = re.compile(rf"{_NUMBER}\s*(?:(%)|/\s*{_NUMBER}|([kmgtp])i?b?)?")
_STANDARD = {"cpus": "cpus", "ram": "memory", "memory": "memory", "disk": "disk"}
_SWAP = ("swap", "virtualmemory")
_LEAST = {"cpus": 1, "memory": 1}
_SYNTAX = "write a share like 25% or 1/4, or a list like cpus=2, memory=4096, disk=auto"


@attrs.frozen
class Share:
    """A fraction of the machine or an amount; with neither, an even part of what other slots leave."""

    fraction: Fraction | None = None
    amount: Fraction | None = None
    unit: str | None = None

    def of(self, resource: str, total: float) -> float | None:
        if self.fraction is not None:
            return max(math.floor(self.fraction * Fraction(total)), _LEAST.get(resource, 0))
        if self.amount is None:
            return None
        if self.unit and resource in ("memory", "disk"):
            return math.floor(self.amount * _MEGABYTES[self.unit] * (1024 if resource == "disk" else 1))
        return max(
            int(self.amount) if self.amount.denominator == 1 else float(self.amount), _LEAST.get(resource, 0)
        )


@attrs.frozen
class SlotShares:
    """Shares by the lower-cased names that the knob uses."""

    named: dict[str, Share] = attrs.field(hash=False)
    rest: Share

    def amounts(self, totals: Mapping[str, float]) -> dict[str, float | None]:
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
    wishes: Sequence[Mapping[str, float | None]], totals: Mapping[str, float]
) -> list[dict[str, float]]:
    """Each slot's resources: what it asked for, or an even part of the remainder."""
    slots: list[dict[str, float]] = [{} for _ in wishes]
    for resource, total in totals.items():
        asked = [wish[resource] for wish in wishes]
        fixed = sum(amount for amount in asked if amount is not None)
        even = max(int((total - fixed) // max(asked.count(None), 1)), _LEAST.get(resource.lower(), 0))
        needed = fixed + even * asked.count(None)
        if needed > total:
            knob = {"Cpus": "NUM_CPUS", "Memory": "MEMORY", "Disk": "DISK"}.get(resource)
            raise BadValue(
                f"the slots need {needed:.12g} {resource}, and the machine has {total:.12g}",
                f"make fewer or smaller slots, or raise {knob or f'MACHINE_RESOURCE_{resource}'}",
            )
        for slot, amount in zip(slots, asked, strict=True):
            slot[resource] = even if amount is None else amount
    return slots


def _parse(text: str) -> SlotShares:
    separator = "\n" if "\n" in text else "," if "," in text else None
    named, rest = {}, Share()
    for item in re.sub(r"[ \t]*=[ \t]*", "=", text.lower()).split(separator):
        name, equals, share = item.strip().partition("=")
        if equals and name:
            named[name] = _share(share)
        elif name or equals:
            rest = _share(item)
            if rest.amount:
                raise BadValue(f"{quoted(item)} names no resource", _SYNTAX)
    return SlotShares(named, rest)


def _share(text: str) -> Share:
    text = text.strip(" \t,")
    if text in ("auto", "automatic"):
        return Share()
    if text in ("min", "minimal"):
        return Share(fraction=Fraction(1, 128))
    match = _SHARE.fullmatch(text)
    if match is None or (match[3] and not Fraction(match[3])):
        raise BadValue(f"{quoted(text)} is not a share", _SYNTAX)
    if match[2] or match[3]:
        return Share(fraction=Fraction(match[1]) / Fraction(match[3] or 100))
    return Share(amount=Fraction(match[1]), unit=match[4])


SLOT_SHARES = Kind("shares", _parse)
