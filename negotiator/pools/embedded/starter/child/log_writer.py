"""Appends to one user's job event logs, with that user's rights."""

import errno
import os
import stat
from typing import TypedDict

from negotiator.pools.embedded.starter.child.messages import Identity, answer, read_request
from negotiator.pools.embedded.starter.child.system import JobFailure, acting_as

_SEARCHED_BYTES = 2**20


class Append(TypedDict):
    identity: Identity | None
    path: str
    text: str
    may_be_there: bool  # an earlier daemon may have written it just before it died


def main() -> None:
    """Answer each `Append` with an error's number and text, or with 0."""
    while request := read_request():
        try:
            with acting_as(request["identity"]):
                _append(request)
        except OSError as error:
            answer(errno=error.errno, error=error.strerror)
        except (ValueError, JobFailure) as error:
            answer(errno=errno.EINVAL, error=str(error.args[0]))
        else:
            answer(errno=0)


def _append(request: Append) -> None:
    text = os.fsencode(request["text"])
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY
    with open(os.open(request["path"], flags, 0o666), "ab") as log:
        status = os.fstat(log.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        searched = min(status.st_size, len(text) + _SEARCHED_BYTES) if request["may_be_there"] else 0
        if text not in os.pread(log.fileno(), searched, status.st_size - searched):
            log.write(text)
