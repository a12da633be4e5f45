"""FS: a client on the same machine proves who it is by making a directory that the server names.

The name holds the server's address. Otherwise a server could pass on another's challenge, and so act as
the client.
"""

import os
import pwd
import re
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from negotiator.pools.htcondor.cedar.access import UNAUTHENTICATED, Peer
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import MethodFailed, PeerError
from negotiator.pools.htcondor.cedar.handshake import Handshake, Method, canonical_user

_OK, _FAILED = 0, -1
_PRIVATE = 0o700


def prove(handshake: Handshake) -> str:
    """If the name ends in `_`, the client completes it with the address that it dialled."""
    channel = handshake.channel
    challenge = channel.receive().string()
    dialled = str(evolve(channel.peer, endpoint=handshake.server.endpoint)) if challenge.endswith("_") else ""
    path, made = Path(challenge + dialled), False
    if path.parent == handshake.credentials.fs_directory and (dialled or _names_server(path.name, handshake)):
        with suppress(OSError):
            path.mkdir(_PRIVATE)
            made = True
            if os.geteuid() == 0 and (uid := handshake.credentials.fs_uid):
                os.chown(path, uid, -1, follow_symlinks=False)
    try:
        answer = channel.message().integer(_OK if made else _FAILED)
        channel.send(answer.string(dialled) if dialled else answer)
        if channel.receive().integer() != _OK or not made:
            raise MethodFailed("it refused our FS proof")
    finally:
        if made:
            with suppress(OSError):
                path.rmdir()
    return UNAUTHENTICATED


def verify(handshake: Handshake) -> Peer:
    channel, credentials = handshake.channel, handshake.credentials
    name = f"FS_{channel.local.host}_{channel.local.port}_XXX{secrets.token_hex(12)}_"
    channel.send(channel.message().string(str(credentials.fs_directory / name)))
    answer = channel.receive()
    status, dialled = answer.integer(), "" if answer.at_end() else answer.string()
    user = None
    if status != _FAILED and (not dialled or _is_ours(dialled, handshake)):
        user = _owner(credentials.fs_directory / (name + dialled), handshake)
    channel.send(channel.message().integer(_OK if user else _FAILED))
    if not user:
        raise MethodFailed("it did not show by FS that it is a user of this machine")
    return Peer(credentials.mapped(Method.FS, user) or canonical_user(f"{user}@{credentials.uid_domain}"))


def _names_server(name: str, handshake: Handshake) -> bool:
    peer, required = handshake.channel.peer, handshake.credentials.fs_names_endpoint
    if required is False or name.startswith(f"FS_{peer.host}_{peer.port}_"):
        return True
    return required is None and handshake.version < (24,) and re.fullmatch(r"FS_XXX\w+", name) is not None


def _is_ours(dialled: str, handshake: Handshake) -> bool:
    try:
        address = Address.parse(dialled)
    except PeerError:
        return False
    local, ours = handshake.channel.local, handshake.server
    is_our_port = (address.host, address.port) in {(local.host, local.port), *ours.ports}
    return "/" not in dialled and is_our_port and address.endpoint in (None, ours.endpoint)


def _owner(path: Path, handshake: Handshake) -> str | None:
    try:
        found = os.lstat(path)
        if stat.S_ISDIR(found.st_mode) and stat.S_IMODE(found.st_mode) == _PRIVATE and found.st_nlink <= 2:
            return handshake.credentials.fs_users.get(found.st_uid) or pwd.getpwuid(found.st_uid).pw_name
    except (OSError, KeyError):
        pass
    return None
