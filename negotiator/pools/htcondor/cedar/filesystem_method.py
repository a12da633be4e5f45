"""FS: a client on the same machine proves who it is by making a directory that the server names."""

import os
import re
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from negotiator.pools.htcondor.cedar.channel import Channel

_OK, _FAILED = 0, -1
_PRIVATE = 0o700


def prove(channel: Channel, directory: Path) -> bool:
    """The client's side."""
    path = Path(channel.receive().string())
    made = False
    if path.parent == directory and _names_this_server(path.name, channel):
        with suppress(OSError):
            path.mkdir(_PRIVATE)
            made = True
    try:
        channel.send(channel.message().integer(_OK if made else _FAILED))
        return channel.receive().integer() == _OK and made
    finally:
        if made:
            with suppress(OSError):
                path.rmdir()


def verify(channel: Channel, directory: Path) -> int | None:
    """The server's side: the client's uid."""
    path = directory / f"FS_{channel.local.host}_{channel.local.port}_XXX{secrets.token_hex(12)}"
    channel.send(channel.message().string(str(path)))
    owner = _owner(path) if channel.receive().integer() == _OK else None
    channel.send(channel.message().integer(_FAILED if owner is None else _OK))
    return owner


def _names_this_server(name: str, channel: Channel) -> bool:
    """Else a server could pass on another's challenge and act as us. Older versions name no endpoint."""
    endpoint = re.escape(f"{channel.peer.host}_{channel.peer.port}_")
    return re.fullmatch(rf"FS_(?:{endpoint})?XXX\w+", name, re.ASCII) is not None


def _owner(path: Path) -> int | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    is_fresh = stat.S_ISDIR(found.st_mode) and stat.S_IMODE(found.st_mode) == _PRIVATE and found.st_nlink <= 2
    return found.st_uid if is_fresh else None
