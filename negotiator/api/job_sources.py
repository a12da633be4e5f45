"""Turns what a program gives `Client.submit` into job ads."""

import os
import re
from collections.abc import Mapping
from itertools import starmap
from pathlib import Path

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.api.messages import Info
from negotiator.workloads.reading import read_jobs
from negotiator.workloads.submit.file import read_submit_file
from negotiator.workloads.workload import Additions, SubmitContext, Workload

_QUEUE_STATEMENT = re.compile(r"^\s*queue\b(?!\s*=)", re.IGNORECASE | re.MULTILINE)
_COMMAND_NAME = re.compile(r"\+?[\w.]+")


def read_source(source: str | os.PathLike[str] | Mapping[str, object], cluster: int, info: Info) -> Workload:
    """Read submit commands, submit text or a file. With no queue statement, the first two make one job."""
    if isinstance(source, Mapping):
        source = "".join(
            sorted(starmap(_line, source.items()), key=lambda line: bool(_QUEUE_STATEMENT.match(line)))
        )
    elif not isinstance(source, str) or not re.search("[=\n]", source) or os.path.isfile(source):
        knobs = info["manifest_knobs"]
        return read_jobs(source, owner=info["caller"], first_cluster=cluster, check_files=True, knobs=knobs)
    if source.lstrip().startswith("["):
        return Workload((ClassAd(source),))
    context = SubmitContext(
        owner=info["caller"] or "",
        cwd=Path.cwd(),
        first_cluster=cluster,
        environment=os.environ,
        file_system_domain=info["machine"],
        allow_commands=False,
        check_files=True,
        additions=Additions(queue=None if _QUEUE_STATEMENT.search(source) else ""),
    )
    return read_submit_file(source, "<submit text>", context)


def _line(name: object, value: object) -> str:
    if not isinstance(name, str) or not isinstance(value, str | int | float | os.PathLike):
        raise TypeError(
            f"a submit command is a name with a string, a number or a path, not {name!r}: {value!r}"
        )
    if not _COMMAND_NAME.fullmatch(name) or re.search(r"[\r\n]|\\$", str(value)):
        raise InputError(f"{name!r}: {value!r} is not one line of a submit file")
    return f"queue {value}\n" if name.lower() == "queue" else f"{name} = {value}\n"
