"""The file of one saved cycle: gzipped lines of JSON, of which the first says what it is."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from attrs import frozen
from cattrs import BaseValidationError

from classads.errors import InputError
from negotiator.model.decisions import Decisions
from negotiator.model.memory import Memory
from negotiator.model.snapshot import Abilities, Snapshot
from negotiator.store import ad_blocks
from negotiator.store.documents import from_json, to_json
from policies import storage
from policies.policy import Policy

FORMAT = "negotiator cycle"
VERSION = 1
DIRECTORY = "cycles"
_SUFFIX = ".cycle.gz"
_MAX_HEADER_BYTES = 2**12
_MAX_LINE_BYTES = 2**30


@frozen
class CycleSummary:
    number: int
    time: int
    slots: int
    idle_jobs: int
    matches: int
    evictions: int

    @property
    def is_quiet(self) -> bool:
        return not (self.matches or self.evictions)


@frozen
class SavedCycle:
    summary: CycleSummary
    snapshot: Snapshot
    policy: Policy
    decisions: Decisions


@frozen
class _Circumstances:
    seed: int
    abilities: Abilities
    memory: Memory


def path_of(state: Path, number: int) -> Path:
    return state / DIRECTORY / f"{number}{_SUFFIX}"


def numbers_in(state: Path) -> list[int]:
    """In order. Only the daemon's user and root may look."""
    try:
        stems = [path.name.removesuffix(_SUFFIX) for path in (state / DIRECTORY).iterdir()]
    except FileNotFoundError:
        return []
    return sorted(int(stem) for stem in stems if stem.isdecimal())


def encoded(cycle: SavedCycle) -> bytes:
    snapshot = cycle.snapshot
    lines = [
        json.dumps({"format": FORMAT, "version": VERSION, "summary": json.loads(to_json(cycle.summary))}),
        storage.dumps(storage.essence(cycle.policy)),
        to_json(_Circumstances(snapshot.seed, snapshot.abilities, snapshot.memory)),
        to_json(cycle.decisions),
        *ad_blocks.to_lines(snapshot.slots),
        *ad_blocks.to_lines(snapshot.jobs),
    ]
    return gzip.compress("\n".join(lines).encode(), compresslevel=1, mtime=0)


def read_summary(path: Path) -> CycleSummary:
    with _opened(path) as file:
        return _summary(file, path)


def read_cycle(path: Path) -> SavedCycle:
    with _opened(path) as file:
        summary = _summary(file, path)
        policy, circumstances, decisions, *ads = (file.readline(_MAX_LINE_BYTES).decode() for _ in range(7))
        given = from_json(circumstances, _Circumstances)
        snapshot = Snapshot(
            ad_blocks.from_lines(*ads[:2]),
            ad_blocks.from_lines(*ads[2:]),
            summary.time,
            seed=given.seed,
            abilities=given.abilities,
            memory=given.memory,
        )
        return SavedCycle(summary, snapshot, storage.loads(policy), from_json(decisions, Decisions))


def _summary(file: IO[bytes] | gzip.GzipFile, path: Path) -> CycleSummary:
    header = json.loads(file.readline(_MAX_HEADER_BYTES))
    if header["format"] != FORMAT:
        raise ValueError(header["format"])
    if header["version"] > VERSION:
        cause = f"this saved cycle has version {header['version']}, and this release reads up to {VERSION}"
        raise InputError(cause, file=str(path), fix="upgrade the negotiator")
    return from_json(json.dumps(header["summary"]), CycleSummary)


@contextmanager
def _opened(path: Path) -> Iterator[gzip.GzipFile]:
    damage = (gzip.BadGzipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, StopIteration)
    try:
        with gzip.GzipFile(path) as file:
            yield file
    except (*damage, BaseValidationError, AttributeError, RecursionError):
        fix = f"give a file from the `{DIRECTORY}` folder of a daemon's state"
        raise InputError("this is not a saved cycle, or it is damaged", file=str(path), fix=fix) from None
