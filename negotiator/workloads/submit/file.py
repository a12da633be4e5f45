"""Reads a submit file: the configuration language, with `+Attribute` and `queue`."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from classads.ad import ClassAd
from classads.errors import InputError
from classads.spelling import nearest
from negotiator.workloads.submit.commands import NODE_MARK, SubmitCommands, SubmitMacros
from negotiator.workloads.submit.job import JobMaker
from negotiator.workloads.submit.parallel import node_count, with_nodes_as_gang
from negotiator.workloads.submit.queue import read_queue
from negotiator.workloads.submit.unsupported import CONSEQUENCES, unsupported
from negotiator.workloads.workload import QueuedBatch, SubmitContext, SubmitSource, Workload
from policies.catalog import detected
from policies.language.lines import Line, Location
from policies.language.macros import BUILT_IN
from policies.language.reader import ConfigReader
from policies.language.sources import Sources
from policies.language.values import quoted

MAX_JOBS = 100_000
_MAX_NAMED = 20
_COMMAND_LINE = "<command line>"

_QUEUE = re.compile(r"queue(?:\s+(.*))?", re.IGNORECASE)
_MISSHAPEN = re.compile(r"(?!@?(?:use|include|error|warning|if|elif)\b)[\w.+]+(?:\s*:|\s+\w[\w\s]*=)", re.I)


def read_submit_file(text: str, file: str, context: SubmitContext) -> Workload:
    reader = _SubmitReader(file, context)
    additions = context.additions
    reader.read_text("\n".join(additions.assignments), _COMMAND_LINE)
    reader.read_text(text, file)
    if additions.queue is not None:
        if reader.has_queued:
            raise InputError("the file has a queue statement of its own", file=file, fix="leave out -queue")
        reader.read_text(f"queue {additions.queue}", _COMMAND_LINE)
    if not reader.has_queued:
        raise InputError("there is no queue statement, so no job", file=file, fix="end the file with: queue")
    try:
        ads = with_nodes_as_gang(reader.jobs)
    except InputError as error:
        raise InputError(error.cause, file=file, fix=error.fix) from None
    source = SubmitSource(text, file, reader.statements) if context.to_schedd else None
    return Workload(tuple(ads), tuple(reader.all_warnings()), source=source)


class _SubmitReader(ConfigReader):
    def __init__(self, file: str, context: SubmitContext) -> None:
        self._macros = SubmitMacros("", environment=context.environment, directory=str(context.cwd))
        super().__init__(self._macros, Sources(context.allow_commands, context.cwd))
        for name, text in _built_in_macros(file, context.first_cluster).items():
            self.macros.define(name, text, BUILT_IN)
        self._file = file
        self._context = context
        self._size = 0
        self.jobs: list[ClassAd] = []
        self.statements: list[QueuedBatch] = []
        self.has_queued = False

    def statement(self, line: Line, following: Iterator[Line]) -> None:
        if queue := _QUEUE.fullmatch(line.text.strip()):
            self._queue(queue[1] or "", following, line.location)
        elif _MISSHAPEN.match(line.text) or line.text.startswith("["):
            raise line.location.error(f"{quoted(line.text)} is not a command", "write name = value")
        else:
            super().statement(line, following)

    def assign(self, name: str, text: str, location: Location) -> None:
        if name.startswith(("+", "-")):
            name, text = f"MY.{name[1:]}", text if name[0] == "+" else ""
        super().assign(name, text, location)

    def all_warnings(self) -> Iterator[str]:
        yield from dict.fromkeys(self.warnings)
        if self._context.to_schedd:  # condor_submit knows best which commands have an effect there
            return
        if not self._context.check_files:  # jobs that are to run are warned of by the daemon that takes them
            yield from (f"{self._file}: {warning}" for warning in unsupported(self.jobs))
        definitions = self._macros.definitions
        unused = [d for key, d in definitions.items() if key not in self._macros.used and d.location.line]
        commands = [name for name in self._macros.used if name not in definitions]
        for definition in unused[:_MAX_NAMED] if self.jobs else ():
            if consequence := CONSEQUENCES.get(definition.name.lower()):
                advice = f": {consequence}"
            else:
                meant = nearest(definition.name, sorted(commands))
                advice = f"; did you mean {meant}?" if meant else ""
            yield f"{definition.location}: {definition.name} has no effect{advice}"

    def _queue(self, text: str, following: Iterator[Line], location: Location) -> None:
        self.has_queued = True
        self.read_text("\n".join(self._context.additions.appended), _COMMAND_LINE)
        queue = read_queue(self.macros.expand(text, location), following, location, self.sources)
        for warning in queue.warnings:
            self.warn(location, warning)
        if not len(queue):
            self.warn(location, "this queues no job")
        self._grow(len(queue), location)
        before = dict(self.macros.definitions)
        commands = SubmitCommands(self._macros, location)
        maker, earlier = JobMaker(commands, self._context), len(self.jobs)
        for variables in queue:
            proc = len(self.jobs)
            commands.advance({"Process": str(proc), "ProcId": str(proc), **variables})
            if (commands.text("universe") or "").lower() == "parallel":
                self.macros.define("Node", NODE_MARK, BUILT_IN)
            self.jobs.append(maker.job(proc))
            self._grow(node_count(self.jobs[-1]) - 1, location)
        if self._context.to_schedd and len(queue):
            stated = before.get("environment") or before.get("env")
            is_quoted = (commands.text("environment", "env") or "").startswith('"')
            text = stated.text.strip() if stated else ""
            self.statements.append(QueuedBatch(location, text, is_quoted, self.jobs[earlier:]))
        self.macros.definitions = before
        self.warnings += commands.warnings

    def _grow(self, jobs: int, location: Location) -> None:
        self._size += jobs
        if self._size > MAX_JOBS:
            raise location.error(
                f"this makes {self._size:,} jobs, and one file may make {MAX_JOBS:,}", "submit them in parts"
            )


def _built_in_macros(file: str, cluster: int) -> dict[str, str]:
    machine, now = detected(), int(time.time())
    calendar = {"YEAR": "%Y", "MONTH": "%m", "DAY": "%d"}
    return {
        "Cluster": str(cluster),
        "ClusterId": str(cluster),
        "ARCH": machine["ARCH"],
        "OPSYS": machine["OPSYS"],
        "IsLinux": str(int(machine["OPSYS"] == "LINUX")),
        "IsWindows": "0",
        "SUBMIT_FILE": file,
        "SUBMIT_TIME": str(now),
        **{name: time.strftime(pattern, time.localtime(now)) for name, pattern in calendar.items()},
    }
