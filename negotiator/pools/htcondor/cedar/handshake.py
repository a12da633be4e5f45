"""What both sides of a handshake know: the methods, our credentials, and security sessions."""

import math
import re
from collections.abc import Mapping
from enum import IntEnum, IntFlag
from pathlib import Path
from typing import NamedTuple

from attrs import field, frozen

from classads.limits import Abandoned
from classads.values import to_bytes
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.errors import AuthenticationError
from negotiator.pools.htcondor.cedar.keys import session_key
from negotiator.pools.htcondor.cedar.tokens import Keyring
from policies.map_file import MapFile

DC_AUTHENTICATE = 60010
DC_SEC_QUERY = 60040
VERSION = "$CondorVersion: 25.14.1 2026-01-01 BuildID: negotiator $"
"""Peers choose features by this, so it names the release whose protocol we speak."""

SESSION_SECONDS = 3600

_CAPABILITY = re.compile(r"(?P<id>.*)#\[.*\](?P<secret>\w+)")


class Method(IntFlag):
    """The authentication methods that we have, with their bits on the wire."""

    CLAIMTOBE = 2
    FS = 4
    ANONYMOUS = 128
    SSL = 256
    PASSWORD = 512
    TOKEN = 2048


class Requirement(IntEnum):
    """How much one side wants authentication or encryption."""

    NEVER = 0
    OPTIONAL = 1
    PREFERRED = 2
    REQUIRED = 3

    @classmethod
    def parse(cls, text: str) -> "Requirement | None":
        """Only the first letter counts, so `yes` and `true` mean required, and `no` and `false` never."""
        letters = ("NF", "O", "P", "RYT")
        return next((each for each in cls if text and text[0].upper() in letters[each]), None)


@frozen
class SslFiles:
    """The certificates of one side of SSL. Of several files, the last that can be read is used."""

    authorities: tuple[str, ...] = ()
    authority_directory: str | None = None
    trusts_system: bool = True
    certificates: tuple[tuple[str, str], ...] = ()  # each with its key


@frozen
class SslSettings:
    client: SslFiles = SslFiles()
    server: SslFiles = SslFiles()
    ciphers: str | None = None
    checks_host: bool = True
    known_hosts: Path | None = None
    needs_client_certificate: bool = False
    needs_client_mapping: bool = False


@frozen
class Credentials:
    """What we prove ourselves with, and recognise others by. `methods` are those that we use as a client."""

    methods: tuple[Method, ...] = (Method.FS, Method.TOKEN)
    keyring: Keyring = field(factory=Keyring)
    fs_directory: Path = Path("/tmp")
    fs_names_endpoint: bool | None = None  # whether a challenge must; None excuses servers before version 24
    fs_users: Mapping[int, str] = field(factory=dict)  # names that replace those of the password file
    ssl: SslSettings = SslSettings()
    uid_domain: str = ""
    claimed_user: str = "condor"  # for CLAIMTOBE
    map_file: MapFile | None = None
    fs_uid: int | None = None  # the user as whom root authenticates by FS

    def mapped(self, method: Method, name: str) -> str | None:
        """The user whom `CERTIFICATE_MAPFILE` gives for an authenticated name, if any."""
        try:
            user = self.map_file.canonical(str(method.name), name) if self.map_file else None
        except Abandoned:
            raise AuthenticationError("CERTIFICATE_MAPFILE takes too long over its name") from None
        return canonical_user(user, self.uid_domain) if user else None


class Handshake(NamedTuple):
    """What an authentication method works with."""

    channel: Channel
    credentials: Credentials
    theirs: Mapping[str, str]  # the other side's opening ad
    server: Address  # as the client dialled it, or as the server advertises it

    @property
    def version(self) -> tuple[int, ...]:
        """The other side's."""
        found = re.search(r"(\d{1,4})\.(\d{1,4})", self.theirs.get("remoteversion", ""), re.ASCII)
        return tuple(map(int, found.groups())) if found else ()


@frozen
class Session:
    """A key that both sides keep, so that a later connection needs no authentication."""

    id: str = field(repr=False)
    key: bytes = field(repr=False)
    expires_at: float = math.inf

    @classmethod
    def granted_by(cls, capability: str) -> "Session | None":
        """The session that a daemon set up in advance for whoever holds this text."""
        found = _CAPABILITY.fullmatch(capability)
        return cls(found["id"], session_key(to_bytes(found["secret"]))) if found else None


def canonical_user(name: str, default_domain: str = "") -> str:
    """`user@domain`, with the domain in lower case."""
    user, at, domain = name.rpartition("@") if "@" in name else (name, "", default_domain)
    return f"{user}@{domain.lower()}" if at or domain else user


def words(text: str | None) -> list[str]:
    """The items of a list that commas or spaces separate."""
    return (text or "").replace(",", " ").split()


def methods_in(text: str) -> tuple[Method, ...]:
    """Those of the named methods that we have, in their order."""
    names = (re.sub("^(ID)?TOKENS?$", "TOKEN", word) for word in words(text.upper()))
    return tuple(dict.fromkeys(Method[name] for name in names if name in Method.__members__))


def names_of(methods: tuple[Method, ...]) -> str:
    return ",".join(str(method.name) for method in methods)
