"""What both sides of a handshake know."""

import re
from enum import IntFlag
from pathlib import Path

from attrs import field, frozen

from negotiator.pools.htcondor.cedar.tokens import Keyring

DC_AUTHENTICATE = 60010
VERSION = "$CondorVersion: 25.14.1 2026-01-01 BuildID: negotiator $"
"""Peers choose features by this, so it names the release whose protocol we speak."""

SESSION_SECONDS = 3600


class Method(IntFlag):
    FS = 4
    TOKEN = 2048


@frozen
class Credentials:
    methods: tuple[Method, ...] = (Method.FS, Method.TOKEN)
    keyring: Keyring = field(factory=Keyring)
    fs_directory: Path = Path("/tmp")


def words(text: str | None) -> list[str]:
    """The items of a list that commas or spaces separate."""
    return (text or "").replace(",", " ").split()


def methods_in(text: str) -> tuple[Method, ...]:
    """Those of the named methods that we have, in their order."""
    names = (re.sub("^(ID)?TOKENS?$", "TOKEN", word) for word in words(text.upper()))
    return tuple(dict.fromkeys(Method[name] for name in names if name in Method.__members__))


def names_of(methods: tuple[Method, ...]) -> str:
    return ",".join(str(method.name) for method in methods)
