"""The file of one saved cycle: gzipped lines of JSON.

They are a header with the version, the policy, the memory, the decisions, a table of contents, and then the
chunks of the slots, of the single jobs and of the requests' ads.
"""

import gzip
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice, starmap
from pathlib import Path
from typing import IO, Any

from attrs import field, frozen
from cattrs import BaseValidationError

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.decisions import Decisions
from negotiator.model.memory import Memory
from negotiator.model.requests import IdRange, ResourceRequest, SubmitterDemand
from negotiator.model.snapshot import Abilities, Snapshot
from negotiator.store.ad_chunks import AdChunks, compressed, read_chunks
from negotiator.store.documents import from_json, to_json
from policies import storage
from policies.policy import Policy

FORMAT = "negotiator cycle"
VERSION = 2
DIRECTORY = "cycles"
_SUFFIX = ".cycle.gz"
_MAX_HEADER_BYTES = 2**12
_MAX_LINE_BYTES = 2**30
# Version 1 has no table of contents: one chunk of slots, one of jobs, and no requests.
_CONTENTS_OF_VERSION_1: Mapping[str, Any] = {"gone": [[[]], [[]], []], "requests": []}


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
    demand: Mapping[str, SubmitterDemand] = field(factory=dict)


def path_of(state: Path, number: int) -> Path:
    return state / DIRECTORY / f"{number}{_SUFFIX}"


def numbers_in(state: Path) -> list[int]:
    """In order. Only the daemon's user and root may look."""
    try:
        stems = [path.name.removesuffix(_SUFFIX) for path in (state / DIRECTORY).iterdir()]
    except FileNotFoundError:
        return []
    return sorted(int(stem) for stem in stems if stem.isdecimal())


class CycleEncoder:
    """Encodes cycle after cycle. Each file stands alone, yet only new ads are encoded for it."""

    def __init__(self) -> None:
        self._slots, self._jobs, self._requests = AdChunks(), AdChunks(), AdChunks()
        self._policy: tuple[Policy, str] | None = None

    def encode(self, cycle: SavedCycle) -> bytes:
        snapshot, parts = cycle.snapshot, (self._slots, self._jobs, self._requests)
        requested = [request.ad for request in snapshot.requests]
        for part, ads in zip(parts, (snapshot.slots, snapshot.jobs, requested), strict=True):
            part.update(ads)
        if self._policy is None or self._policy[0] is not cycle.policy:
            self._policy = cycle.policy, storage.dumps(storage.essence(cycle.policy))
        requests = zip(self._requests.positions(requested), snapshot.requests, strict=True)
        contents = {
            "gone": [[chunk.gone for chunk in part.chunks] for part in parts],
            "requests": [(*position, it.count, it.ids, it.submitter) for position, it in requests],
        }
        lines = [
            json.dumps({"format": FORMAT, "version": VERSION, "summary": json.loads(to_json(cycle.summary))}),
            self._policy[1],
            to_json(_Circumstances(snapshot.seed, snapshot.abilities, snapshot.memory, snapshot.demand)),
            to_json(cycle.decisions),
            json.dumps(contents, separators=(",", ":")),
        ]
        return b"".join([compressed(lines), *(chunk.data for part in parts for chunk in part.chunks)])


def read_summary(path: Path) -> CycleSummary:
    with _opened(path) as file:
        return _header(file, path)[1]


def read_cycle(path: Path) -> SavedCycle:
    with _opened(path) as file:
        version, summary = _header(file, path)
        lines = (line.decode() for line in iter(partial(file.readline, _MAX_LINE_BYTES), b""))
        policy, circumstances, decisions = islice(lines, 3)
        slots, jobs, requests = _ads(
            lines, _CONTENTS_OF_VERSION_1 if version == 1 else json.loads(next(lines))
        )
        given = from_json(circumstances, _Circumstances)
        snapshot = Snapshot(
            slots,
            jobs,
            summary.time,
            seed=given.seed,
            abilities=given.abilities,
            memory=given.memory,
            requests=requests,
            demand=given.demand,
        )
        file.read(1)  # checks that the last chunk is whole
        return SavedCycle(summary, snapshot, storage.loads(policy), from_json(decisions, Decisions))


def _ads(
    lines: Iterator[str], contents: Mapping[str, Any]
) -> tuple[list[ClassAd], list[ClassAd], tuple[ResourceRequest, ...]]:
    slots, jobs, requested = [read_chunks(lines, gone) for gone in contents["gone"]]
    requests = tuple(
        ResourceRequest(requested[chunk][place], count, tuple(starmap(IdRange, ids)), submitter)
        for chunk, place, count, ids, submitter in contents["requests"]
    )
    return [ad for ads in slots for ad in ads.values()], [ad for ads in jobs for ad in ads.values()], requests


def _header(file: IO[bytes] | gzip.GzipFile, path: Path) -> tuple[int, CycleSummary]:
    header = json.loads(file.readline(_MAX_HEADER_BYTES))
    if header["format"] != FORMAT:
        raise ValueError(header["format"])
    if header["version"] > VERSION:
        cause = f"this saved cycle has version {header['version']}, and this release reads up to {VERSION}"
        raise InputError(cause, file=str(path), fix="upgrade the negotiator")
    return header["version"], from_json(json.dumps(header["summary"]), CycleSummary)


@contextmanager
def _opened(path: Path) -> Iterator[gzip.GzipFile]:
    damage = (gzip.BadGzipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, StopIteration)
    try:
        with gzip.GzipFile(path) as file:
            yield file
    except (*damage, BaseValidationError, AttributeError, RecursionError):
        fix = f"give a file from the `{DIRECTORY}` folder of a daemon's state"
        raise InputError("this is not a saved cycle, or it is damaged", file=str(path), fix=fix) from None
