"""What the daemon and a child process send each other over their socket.

The daemon sends requests in JSON, each after its size. A supervisor gets a `Launch`, and then the number of
each signal to send. The child answers in JSON, one object on each line.
"""

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from negotiator.model.gang.probe import Probe

DAEMON = 0  # the child's descriptor of the socket
SUPERVISE, WRITE_LOGS = b"s", b"l"  # what the launcher can be asked to fork

# HTCondor's HoldReasonCode values
CANNOT_START, CANNOT_OPEN_OUTPUT, CANNOT_OPEN_INPUT, BAD_DIRECTORY = 6, 7, 8, 14
CANNOT_TRANSFER_OUTPUT, CANNOT_TRANSFER_INPUT = 12, 13

_SIZE_BYTES = 4


class Identity(TypedDict):
    uid: int
    gid: int
    groups: list[int]


class Transfer(TypedDict):
    """The files of a job that runs in its scratch directory. Names are as the submit file gives them."""

    iwd: str
    output_directory: str
    executable: str | None
    inputs: list[str]
    outputs: list[str] | None  # None for the files that the job makes or changes
    checkpoint_files: list[str] | None
    remaps: dict[str, str]
    streams: dict[str, str]  # standard output and error: the name in the sandbox, and where it goes
    preserve_paths: bool
    success_code: int | None  # with any other exit status, only the streams are transferred
    save_on_eviction: bool
    spool: str  # the directory that keeps the job's checkpoint


class Launch(TypedDict):
    argv: list[str]
    environment: dict[str, str]
    directory: str  # where the job starts
    scratch: str  # a directory to make, and to remove afterwards
    scratch_files: dict[str, str]
    input: str
    output: str
    error: str
    exit_file: str
    cpus: list[int]  # to bind it to; empty for any
    identity: Identity | None  # None stays the daemon's user
    transfer: Transfer | None
    checkpoint_code: int | None  # the exit status that asks for a checkpoint and a restart
    polling_interval: float
    probe: "Probe | None"


class Report(TypedDict, total=False):
    """How a run ended. It is stored in the exit file, so a field may be missing, and none may be renamed."""

    status: int  # an exit status, or minus a signal
    usage: list[float]  # user and system CPU seconds, and the peak resident KB
    failure: list[Any] | None  # a hold reason, its code and its subcode
    shortage: str | None  # what the machine ran out of, if that kept the job from starting
    disk: int  # KB
    transferred: bool  # whether outputs or a checkpoint were copied at the end
    signalled: bool  # whether the daemon asked it to stop before it ended


def framed(request: object) -> bytes:
    text = json.dumps(request).encode()
    return len(text).to_bytes(_SIZE_BYTES) + text


def read_request() -> Any:
    """None if the daemon has closed the socket. It reads not a byte more, so `select` sees the next one."""
    with suppress(ConnectionError, EOFError):
        return json.loads(_read(int.from_bytes(_read(_SIZE_BYTES))))
    return None


def answer(channel: int = DAEMON, **fields: object) -> None:
    with suppress(ConnectionError):
        os.write(channel, json.dumps(fields).encode() + b"\n")


def _read(size: int) -> bytearray:
    text = bytearray()
    while len(text) < size:
        if not (part := os.read(DAEMON, size - len(text))):
            raise EOFError
        text += part
    return text
