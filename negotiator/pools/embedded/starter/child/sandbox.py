"""Copies a job's files into its scratch directory and out again. Call it while acting as the job's user."""

import errno
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from os.path import basename, dirname, join

from negotiator.pools.embedded.starter.child.messages import (
    CANNOT_TRANSFER_INPUT,
    CANNOT_TRANSFER_OUTPUT,
    Transfer,
)
from negotiator.pools.embedded.starter.child.system import JobFailure, remove_tree, trying

_CHUNK_BYTES = 2**24
_UNFINISHED = "unfinished"  # a checkpoint that is being written; a whole one is named by its number

Copy = tuple[str, str]
"""A file or directory, and the path of its copy."""


class Sandbox:
    """`check_stop` is called often during a copy, and may raise to stop it."""

    def __init__(self, transfer: Transfer, scratch: str, check_stop: Callable[[], None]) -> None:
        self._transfer, self._scratch, self._check_stop = transfer, scratch, check_stop
        self._inputs: dict[str, tuple[int, int]] = {}  # each top-level name, with its time and size
        self.resumed = False

    def bring_in(self) -> None:
        """Copy the inputs, and the latest checkpoint over them."""
        transfer, scratch = self._transfer, self._scratch
        if program := transfer["executable"]:
            self._copy_in(program, copy := join(scratch, basename(program)))
            os.chmod(copy, 0o755)
        for name in transfer["inputs"]:
            self._copy_in(join(transfer["iwd"], name), join(scratch, self._new_name(name)))
        self._inputs = self._listing()
        if saved := self._checkpoints():
            self._copy_in(join(transfer["spool"], str(saved[-1])), scratch)
            self.resumed = True

    def send_out(self, status: int) -> None:
        """Deliver the outputs. Each appears whole, and only once all that can be copied have been."""
        transfer = self._transfer
        copies = [(join(self._scratch, name), path) for name, path in transfer["streams"].items()]
        if transfer["success_code"] in (None, status):
            names = self._changed(folders=False) if transfer["outputs"] is None else transfer["outputs"]
            copies += [(join(self._scratch, name), self._destination(name)) for name in names]
        drafts: dict[str, str] = {}
        failures = []
        try:
            for source, destination in copies:
                try:
                    self._draft(source, destination, drafts)
                except JobFailure as failure:  # the other outputs may explain why this one is missing
                    failures.append(failure)
            for draft, destination in list(drafts.items()):
                with trying(f"write the output file {destination}", CANNOT_TRANSFER_OUTPUT):
                    os.replace(draft, destination)
                del drafts[draft]
        finally:
            for draft in drafts:
                with suppress(OSError):
                    os.unlink(draft)
        if failures:
            raise failures[0]

    def save_checkpoint(self) -> None:
        """Keep the job's state for its next run. The earlier checkpoint stays until this one is whole."""
        transfer, spool = self._transfer, self._transfer["spool"]
        names = transfer["checkpoint_files"]
        if names is None:
            listed = (name for name in transfer["outputs"] or () if os.path.exists(join(self._scratch, name)))
            names = [*self._changed(folders=True), *listed]
        earlier, draft = self._checkpoints(), join(spool, _UNFINISHED)
        remove_tree(draft)
        with trying("save the checkpoint", CANNOT_TRANSFER_OUTPUT):
            os.mkdir(draft)
            for name in dict.fromkeys([*names, *transfer["streams"]]):
                with trying(f"save the checkpoint file {name}", CANNOT_TRANSFER_OUTPUT):
                    if not _is_inside(name):
                        raise ValueError("it is outside the sandbox")
                    self._copy_tree(join(self._scratch, name), join(draft, name), durable=True)
            os.rename(draft, join(spool, str(max(earlier, default=0) + 1)))
        for number in earlier:
            remove_tree(join(spool, str(number)))

    def _copy_in(self, source: str, destination: str) -> None:
        with trying(f"transfer the input file {source}", CANNOT_TRANSFER_INPUT):
            self._copy_tree(source, destination, durable=False)

    def _new_name(self, name: str) -> str:
        """What a listed file is called on the other side. `data/` stands for the contents of `data`."""
        return name if self._transfer["preserve_paths"] and _is_inside(name) else basename(name)

    def _destination(self, name: str) -> str:
        return join(self._transfer["output_directory"], self._new_name(name))

    def _remapped(self, destination: str) -> str:
        """Apply the remap of the file's name, or else of the nearest directory above it."""
        folder, remaps = self._transfer["output_directory"], self._transfer["remaps"]
        name, below = os.path.relpath(destination, folder), list[str]()
        while name and name not in remaps:
            name, last = os.path.split(name)
            below.insert(0, last)
        if not name:
            return destination
        into_folder = remaps[name].endswith("/") and not below
        return join(folder, remaps[name], *([basename(name)] if into_folder else below))

    def _draft(self, source: str, destination: str, drafts: dict[str, str]) -> None:
        """Copy an output to hidden files beside their destinations, and add those to `drafts`."""
        name = os.path.relpath(source, self._scratch)
        with trying(f"transfer the output file {name}", CANNOT_TRANSFER_OUTPUT):
            copies = list(_expanded(source, destination))
        for original, path in copies:
            wanted = path if name in self._transfer["streams"] else self._remapped(path)
            with trying(f"transfer the output file {name} to {wanted}", CANNOT_TRANSFER_OUTPUT):
                target = os.path.realpath(wanted)
                if os.path.isdir(original):
                    os.makedirs(target, exist_ok=True)
                elif target != os.devnull:
                    _check_replaceable(target)
                    draft = join(dirname(target), f".{basename(self._transfer['spool'])}.{len(drafts)}")
                    drafts[draft] = target
                    try:
                        self._copy_file(original, draft, durable=True)
                    except OSError:
                        del drafts[draft]
                        with suppress(OSError):
                            os.unlink(draft)
                        raise

    def _copy_tree(self, source: str, destination: str, *, durable: bool) -> None:
        for original, copy in _expanded(source, destination):
            if os.path.isdir(original):
                os.makedirs(copy, exist_ok=True)
            else:
                self._copy_file(original, copy, durable=durable)

    def _copy_file(self, source: str, destination: str, *, durable: bool) -> None:
        with open(source, "rb", opener=_open_without_waiting) as original:
            mode = os.fstat(original.fileno()).st_mode
            if not stat.S_ISREG(mode):
                raise OSError(errno.EINVAL, "it is not a regular file")
            os.makedirs(dirname(destination), exist_ok=True)
            with suppress(FileNotFoundError):
                os.unlink(destination)
            with open(destination, "xb") as copy:
                os.fchmod(copy.fileno(), mode & 0o777)
                self._check_stop()
                while os.sendfile(copy.fileno(), original.fileno(), None, _CHUNK_BYTES):
                    self._check_stop()
                if durable:
                    os.fsync(copy.fileno())

    def _listing(self) -> dict[str, tuple[int, int]]:
        listing = {}
        for entry in os.scandir(self._scratch):
            with suppress(OSError):  # a link to nothing
                listing[entry.name] = entry.stat().st_mtime_ns, entry.stat().st_size
        return listing

    def _changed(self, *, folders: bool) -> list[str]:
        """The top-level files that the job has made or changed, and new directories if they are wanted."""
        with trying("read the sandbox", CANNOT_TRANSFER_OUTPUT):
            listing = self._listing()
        own = {*self._transfer["streams"], basename(self._transfer["executable"] or "")}
        changed = (name for name in sorted(listing.keys() - own) if listing[name] != self._inputs.get(name))
        return [name for name in changed if _is_kind(join(self._scratch, name), folders)]

    def _checkpoints(self) -> list[int]:
        with suppress(OSError):
            return sorted(map(int, filter(str.isdecimal, os.listdir(self._transfer["spool"]))))
        return []


def _expanded(source: str, destination: str) -> Iterable[Copy]:
    """Yield the source and destination of a file, or of a directory and all that is in it.

    `source` may be a link to a directory. Such a link further down raises OSError.
    """
    os.stat(source)
    yield source, destination
    for folder, folders, files in os.walk(source, onerror=_raise) if os.path.isdir(source) else ():
        inner = os.path.normpath(join(destination, os.path.relpath(folder, source)))
        for name in folders:
            if os.path.islink(join(folder, name)):
                raise OSError(errno.EINVAL, f"{name} is a link to a directory")
        yield from ((join(folder, name), join(inner, name)) for name in (*folders, *files))


def _check_replaceable(path: str) -> None:
    if os.path.exists(path):
        if not os.path.isfile(path):
            number = errno.EISDIR if os.path.isdir(path) else errno.EEXIST
            raise OSError(number, "something that is not a regular file is there")
        os.close(os.open(path, os.O_WRONLY))


def _is_inside(name: str) -> bool:
    return not os.path.isabs(name) and ".." not in name.split("/")


def _is_kind(path: str, folders: bool) -> bool:
    return os.path.isfile(path) or (folders and os.path.isdir(path) and not os.path.islink(path))


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)


def _raise(error: OSError) -> None:
    raise error
