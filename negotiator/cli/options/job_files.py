"""The options that name a file of jobs, and add commands to it as condor_submit's options do."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classads.ad import ClassAd
from classads.errors import InputError
from classads.files import display_name
from classads.nodes import literal
from negotiator.cli.options.common import allow_commands_option, option_group
from negotiator.cli.terminal import warn_of

if TYPE_CHECKING:
    from negotiator.workloads.to_schedd.description import Description

_ASSIGNMENT = re.compile(r"\+?[\w.]+\s*=")


class JobFile:
    def __init__(
        self,
        words: Sequence[str],
        append: Sequence[str],
        queue: str | None,
        batch_name: str | None,
        allow_commands: bool,
        run_on_host: bool,
    ) -> None:
        self._assignments = [word for word in words if _ASSIGNMENT.match(word) and not os.path.exists(word)]
        paths = [word for word in words if word not in self._assignments]
        if len(paths) != 1:
            raise click.UsageError("Name one file, or - for standard input.")
        self._path = paths[0]
        self._append = append
        self._queue = queue
        self._batch_name = batch_name
        self._allow_commands = allow_commands
        self._run_on_host = run_on_host

    def read(
        self,
        knobs: Mapping[str, str],
        *,
        cluster: int = 1,
        owner: str | None = None,
        to_run: bool = False,
        any_ads: bool = False,
        slots: Callable[[], Sequence[ClassAd]] | None = None,
        has_other_jobs: bool = True,
    ) -> Sequence[ClassAd]:
        """Read the file. With `to_run`, executables and inputs must exist. With `any_ads`,
        slots are accepted too.
        """
        from negotiator.workloads.reading import read_jobs

        workload = read_jobs(
            self._path,
            owner=owner,
            first_cluster=cluster,
            add_ids=not any_ads,
            check_files=to_run,
            allow_commands=self._allow_commands,
            assignments=self._assignments,
            appended=self._append,
            queue=self._queue,
            knobs=knobs,
            run_on_host=self._run_on_host,
            slots=slots,
            has_other_jobs=has_other_jobs,
        )
        warn_of(workload.warnings)
        if self._batch_name is None:
            return workload.ads
        return [ad.updated({"JobBatchName": self._batch_name}) for ad in workload.ads]

    def for_a_schedd(self, knobs: Mapping[str, str], *, to_run: bool) -> "Description":
        """Return the file as a submit file for `condor_submit`."""
        from negotiator.workloads.reading import read_jobs
        from negotiator.workloads.to_schedd.commands import CLUSTER
        from negotiator.workloads.to_schedd.description import description_of
        from negotiator.workloads.workload import Additions

        named = [] if self._batch_name is None else [f"+JobBatchName = {literal(self._batch_name)}"]
        additions = Additions(self._assignments, [*self._append, *named], self._queue)
        workload = read_jobs(
            self._path,
            first_cluster=CLUSTER,
            check_files=to_run,
            allow_commands=self._allow_commands,
            assignments=additions.assignments,
            appended=additions.appended,
            queue=additions.queue,
            knobs=knobs,
            run_on_host=self._run_on_host,
            to_schedd=True,
            has_other_jobs=True,
        )
        try:
            description = description_of(workload, additions, Path.cwd())
        except InputError as error:
            where = error.file or display_name(self._path)
            raise InputError(error.cause, file=where, line=error.line, fix=error.fix) from None
        warn_of(description.warnings)
        return description


job_file_options = option_group(
    "file",
    JobFile,
    click.argument("words", metavar="FILE [KEY=VALUE]...", nargs=-1, type=click.Path(allow_dash=True)),
    click.option(
        "--append", "-a", metavar="LINE", multiple=True, help="Add a line just above each queue statement."
    ),
    click.option("--queue", metavar="ITEMS", help="The queue statement, for a file that has none."),
    click.option("--batch-name", metavar="NAME", help="The name under which `q` shows these jobs."),
    allow_commands_option,
    click.option("--run-on-host", is_flag=True, help="Run a manifest's commands, outside any container."),
)
