"""A member's `ReadinessProbe`: a test that is run beside it, and says whether it is ready."""

from typing import TypedDict

from classads.ad import ClassAd, from_record
from classads.errors import InputError
from classads.nodes import Record

READINESS_PROBE = "ReadinessProbe"

_NUMBERS = {  # each with its default and its least value
    "Port": (0, 0),
    "InitialDelay": (0, 0),
    "Period": (10, 1),
    "Timeout": (1, 1),
    "SuccessThreshold": (1, 1),
    "FailureThreshold": (3, 1),
}
_KNOWN = ("Command", "Path", "Https", "Headers", *_NUMBERS)


class Probe(TypedDict):
    """It runs `command` if there is one. Otherwise it connects to `port`, and gets `path` if there is one."""

    command: list[str]
    port: int
    path: str
    https: bool
    headers: list[str]  # as `Name: value`
    initial_delay: int
    period: int
    timeout: int
    success_threshold: int
    failure_threshold: int


def probe_of(member: ClassAd) -> Probe | None:
    """Return a member's probe, if it has one. Raises InputError if that is malformed."""
    if (stated := member.expr(READINESS_PROBE)) is None:
        return None
    ad = from_record(stated) if isinstance(stated, Record) else ClassAd()
    for unknown in ad.without(*_KNOWN):
        fix = f"use {', '.join(_KNOWN)}"
        raise InputError(f"{READINESS_PROBE} has the unknown attribute {unknown}", fix=fix)
    command, (port, delay, period, timeout, successes, failures) = _texts(ad, "Command"), _numbers(ad)
    if bool(command) == (0 < port < 2**16):
        raise InputError(
            f"{READINESS_PROBE} needs either a Command or a Port",
            fix=f'write, say, {READINESS_PROBE} = [ Command = {{ "test", "-e", "ready" }} ]',
        )
    return Probe(
        command=command,
        port=port,
        path=ad.string("Path", ""),
        https=ad.flag("Https"),
        headers=_texts(ad, "Headers"),
        initial_delay=delay,
        period=period,
        timeout=timeout,
        success_threshold=successes,
        failure_threshold=failures,
    )


def _numbers(ad: ClassAd) -> list[int]:
    for name, (_, least) in _NUMBERS.items():
        if name in ad and not least <= ad.integer(name, -1) < 2**31:
            raise InputError(f"{name} of {READINESS_PROBE} must be a whole number, {least} or more")
    return [ad.integer(name, default) for name, (default, _) in _NUMBERS.items()]


def _texts(ad: ClassAd, name: str) -> list[str]:
    items = ad.get(name, [])
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise InputError(f"{name} of {READINESS_PROBE} must be a list of strings")
    return [str(item) for item in items]
