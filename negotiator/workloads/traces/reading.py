"""Reads the jobs or the machines of a simulation from a file, whose format is recognised by its content."""

import os
from collections.abc import Callable, Mapping, Sequence, Set

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from classads.files import FilePath, display_name, read_chunks, read_text
from classads.formats.reading import MAX_FILE_BYTES, read_ads
from negotiator.workloads.manifests.recognition import is_manifest
from negotiator.workloads.numbering import numbered
from negotiator.workloads.reading import read_jobs, read_slots
from negotiator.workloads.tables import layout_with
from negotiator.workloads.traces import history, kubernetes, openb, swf
from negotiator.workloads.traces.rows import check_columns, rows_under
from negotiator.workloads.traces.trace import Trace


def read_trace(
    path: FilePath, knobs: Mapping[str, str] | None = None, slots: Sequence[ClassAd] = ()
) -> Trace:
    file = _File(path)
    if (layout := layout_with(file.head, openb.POD_COLUMNS)) is not None:
        return openb.read_pods(rows_under(file.text(), layout, file.name))
    if (layout := layout_with(file.head, history.TABLE_COLUMNS)) is not None:
        return history.from_table(rows_under(file.text(), layout, file.name), file.name)
    if swf.is_log(file.head):
        return swf.read_log(file.text(), file.name)
    if layout_with(file.head, openb.NODE_COLUMNS) is not None or swf.is_machine_list(file.head):
        raise InputError("it lists machines, not jobs", file=file.name, fix="give it as --slots")
    _check_columns(file, openb.POD_COLUMNS, history.TABLE_COLUMNS)
    if file.is_pipe:
        return history.from_ads(numbered(read_ads(file.head, file.name), 1), file.name)
    workload = read_jobs(path, knobs=knobs, slots=lambda: slots)
    read = kubernetes.with_runtimes if is_manifest(file.head) else history.from_ads
    trace = read(workload.ads, file.name)
    return evolve(trace, warnings=(*workload.warnings, *trace.warnings))


def read_machines(
    path: FilePath,
    knobs: Mapping[str, str] | None = None,
    warn: Callable[[Sequence[str]], None] | None = None,
) -> list[ClassAd]:
    file = _File(path)
    if (layout := layout_with(file.head, openb.NODE_COLUMNS)) is not None:
        return openb.read_nodes(rows_under(file.text(), layout, file.name))
    if swf.is_machine_list(file.head):
        return swf.read_machines(file.text(), file.name)
    if layout_with(file.head, openb.POD_COLUMNS) is not None or swf.is_log(file.head):
        raise InputError("it lists jobs, not machines", file=file.name, fix="give it as --workload")
    _check_columns(file, openb.NODE_COLUMNS)
    ads = read_ads(file.head, file.name) if file.is_pipe else read_slots(path, knobs or {}, warn)
    if all("QDate" in ad for ad in ads):
        raise InputError("it holds no slot", file=file.name, fix="give the output of condor_status -long")
    return kubernetes.with_lasting_pods(ads)


class _File:
    """A file whose start (`head`) can be examined before it is read. For a pipe, `head` is the whole text."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        self.name = display_name(path)
        self.is_pipe = os.fspath(path) == "-" or not os.path.isfile(path)
        chunks = read_chunks(path, MAX_FILE_BYTES)
        self.head = "".join(chunks) if self.is_pipe else next(chunks, "")

    def text(self) -> str:
        return self.head if self.is_pipe else read_text(self._path, MAX_FILE_BYTES)


def _check_columns(file: _File, *kinds: Set[str]) -> None:
    if not is_manifest(file.head):
        check_columns(file.head, kinds, file.name)
