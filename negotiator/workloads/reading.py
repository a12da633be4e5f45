"""Jobs and slots from a file of any kind that we know, recognised by its content."""

from __future__ import annotations

import getpass
import os
import platform
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from classads.ad import ClassAd
from classads.errors import InputError
from classads.files import FilePath, display_name, read_chunks
from classads.formats.reading import MAX_FILE_BYTES, format_of, read, read_ads
from negotiator.workloads.numbering import numbered
from negotiator.workloads.workload import Additions, Submission, Workload

_SNIFFED = 200_000
# Lines that a submit file has and a long-form ad has not.
_SUBMIT_LINE = re.compile(
    r"""^[ \t]*+(?: queue(?:[ \t]*$|[ \t]++[^=]) | include[ \t]*: | (?:\+|my\.)\w+[ \t]*=
                  | (?:executable|universe|request_cpus|request_memory)[ \t]*=[ \t]*+[^"] )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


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
) -> Workload:
    """The jobs of a submit file, or the ads of a file as they are, but with the ids they lack if `add_ids`.

    A submit file is one cluster, `first_cluster`, and its paths start from `cwd`. Its executable, input and
    `initialdir` must exist only with `check_files`. The last three options are those of `Additions`.
    """
    additions = Additions(assignments, appended, queue)
    chunks = read_chunks(path, MAX_FILE_BYTES)
    head = next(chunks, "")
    if format_of(head) == "long" and (queue is not None or _SUBMIT_LINE.search(head, 0, _SNIFFED)):
        from negotiator.workloads.submit.file import read_submit_file

        submission = Submission(
            owner=owner or getpass.getuser(),
            cwd=Path(os.path.abspath(cwd)),
            first_cluster=first_cluster,
            environment=os.environ if environment is None else environment,
            file_system_domain=file_system_domain or platform.node(),
            allow_commands=allow_commands,
            check_files=check_files,
            additions=additions,
        )
        return read_submit_file("".join(chain([head], chunks)), display_name(path), submission)
    if additions:
        raise InputError(
            "submit commands cannot be added to ads", file=display_name(path), fix="edit the ads"
        )
    # A file is read afresh, a piece at a time; a pipe cannot be.
    is_file = os.fspath(path) != "-" and os.path.isfile(path)
    ads = read(path) if is_file else read_ads("".join(chain([head], chunks)), display_name(path))
    return Workload(tuple(numbered(ads, first_cluster) if add_ids else ads))


def read_slots(path: FilePath) -> list[ClassAd]:
    return read(path)
