"""Reads jobs or slots from a file, whose kind (ads, submit file or manifest) is recognised by its content."""

from __future__ import annotations

import getpass
import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from classads.ad import ClassAd
from classads.errors import InputError
from classads.files import FilePath, display_name, read_chunks
from classads.formats.reading import MAX_FILE_BYTES, format_of, read, read_ads
from negotiator.model.gang.members import job_count
from negotiator.workloads import mix_ups
from negotiator.workloads.manifests.recognition import is_manifest
from negotiator.workloads.numbering import numbered
from negotiator.workloads.workload import Additions, SubmitContext, Workload

MAX_MANIFEST_LENGTH = 2**26
MAX_GANG_MEMBERS = 1_000_000


def read_jobs(
    path: FilePath,
    *,
    owner: str | None = None,
    cwd: FilePath = ".",
    first_cluster: int = 1,
    add_ids: bool = True,
    environment: Mapping[str, str] | None = None,
    file_system_domain: str | None = None,
    allow_commands: bool = False,
    check_files: bool = False,
    assignments: Sequence[str] = (),
    appended: Sequence[str] = (),
    queue: str | None = None,
    knobs: Mapping[str, str] | None = None,
    run_on_host: bool = False,
    to_schedd: bool = False,
    slots: Callable[[], Sequence[ClassAd]] | None = None,
    has_other_jobs: bool = False,
) -> Workload:
    """Return the jobs of a submit file, a manifest or a file of ads.

    A submit file becomes the cluster `first_cluster`, and its paths are relative to `cwd`. With
    `check_files`, its executable, input and `initialdir` must exist. `Additions` explains `assignments`,
    `appended` and `queue`.

    A manifest gives one cluster for each workload. Without `add_ids`, ads are returned as written, and a
    manifest also gives its Nodes. `SubmitContext` explains `slots` and `has_other_jobs`.
    """
    additions = Additions(assignments, appended, queue)
    chunks = read_chunks(path, MAX_FILE_BYTES)
    head = next(chunks, "")
    if not is_manifest(head):
        mix_ups.refuse_dag(head, display_name(path))
    is_submit_file = format_of(head) == "long" and (queue is not None or mix_ups.is_submit_file(head))
    can_add = to_schedd and queue is None  # to the submit file that will be written
    if additions and not can_add and (is_manifest(head) or not is_submit_file):
        raise InputError(
            "submit commands cannot be added to ads or a manifest",
            file=display_name(path),
            fix="edit the file",
        )
    if not (is_manifest(head) or is_submit_file):
        ads = numbered(_job_ads(path, head, chunks), first_cluster) if add_ids else _ads(path, head, chunks)
        return Workload(tuple(ads))
    context = SubmitContext(
        owner=owner or getpass.getuser(),
        cwd=Path(os.path.abspath(cwd)),
        first_cluster=first_cluster,
        environment=os.environ if environment is None else environment,
        file_system_domain=file_system_domain or platform.node(),
        allow_commands=allow_commands,
        check_files=check_files,
        additions=additions,
        knobs=knobs or {},
        run_on_host=run_on_host,
        to_schedd=to_schedd,
        slots=slots,
        has_other_jobs=has_other_jobs,
    )
    if is_manifest(head):
        from negotiator.workloads.manifests.file import read_workloads

        return read_workloads(
            _manifest(path, head, chunks), display_name(path), context, with_slots=not add_ids
        )
    from negotiator.workloads.submit.file import read_submit_file

    return read_submit_file("".join(chain([head], chunks)), display_name(path), context)


def read_slots(
    path: FilePath,
    knobs: Mapping[str, str] | Callable[[], Mapping[str, str]] = dict,
    warn: Callable[[Sequence[str]], None] | None = None,
) -> list[ClassAd]:
    """Return the slot ads of a file, or the Nodes of a manifest. Warnings are passed to `warn`.

    `knobs` may be a function, which is called only for a manifest. That saves a request to the daemon.
    """
    chunks = read_chunks(path, MAX_FILE_BYTES)
    head = next(chunks, "")
    if not is_manifest(head):
        mix_ups.expect_ads(head, display_name(path))
        ads = _ads(path, head, chunks)
        mix_ups.expect_slots(ads, display_name(path))
        return ads
    from negotiator.workloads.manifests.file import read_nodes

    nodes = read_nodes(
        _manifest(path, head, chunks), display_name(path), knobs() if callable(knobs) else knobs
    )
    if warn:
        warn(nodes.warnings)
    return list(nodes.ads)


def _job_ads(path: FilePath, head: str, rest: Iterator[str]) -> list[ClassAd]:
    mix_ups.expect_ads(head, display_name(path))
    ads = _ads(path, head, rest)
    mix_ups.expect_jobs(ads, display_name(path))
    if job_count(ads) - len(ads) > MAX_GANG_MEMBERS:
        cause = f"its gangs have more than {MAX_GANG_MEMBERS:,} members in all"
        raise InputError(cause, file=display_name(path), fix="split the file")
    return ads


def _ads(path: FilePath, head: str, rest: Iterator[str]) -> list[ClassAd]:
    """Parse the ads. A regular file is reopened and streamed; a pipe continues from the text already read."""
    is_file = os.fspath(path) != "-" and os.path.isfile(path)
    return read(path) if is_file else read_ads("".join(chain([head], rest)), display_name(path))


def _manifest(path: FilePath, head: str, rest: Iterator[str]) -> str:
    pieces, length = [], 0
    for piece in chain([head], rest):
        pieces.append(piece)
        length += len(piece)
        if length > MAX_MANIFEST_LENGTH:
            cause = f"a manifest may have at most {MAX_MANIFEST_LENGTH:,} characters"
            raise InputError(cause, file=display_name(path), fix="split the file")
    return "".join(pieces)
