"""Builds job ads from the commands in force at a `queue` statement."""

from __future__ import annotations

from collections.abc import Callable

from classads.ad import ClassAd
from classads.names import attributes_in
from negotiator.model.jobs import Universe
from negotiator.workloads.defaults import submit_defaults
from negotiator.workloads.submit.commands import SubmitCommands
from negotiator.workloads.submit.launch import launch_attributes
from negotiator.workloads.submit.parallel import host_attributes
from negotiator.workloads.submit.program import program_attributes
from negotiator.workloads.submit.requests import request_attributes
from negotiator.workloads.submit.requirements import requirements
from negotiator.workloads.submit.settings import custom_attributes, setting_attributes
from negotiator.workloads.workload import SubmitContext
from policies.knob_types import EXPRESSION


class JobMaker:
    """Builds the ad of each job of one `queue` statement.

    Most jobs differ only in their arguments and files, so that part of the ad is cached apart from the
    rest.
    """

    def __init__(self, commands: SubmitCommands, context: SubmitContext) -> None:
        self._launch = _CachedAd(commands, lambda: ClassAd(launch_attributes(commands, context)))
        self._rest = _CachedAd(commands, lambda: _description(commands, context))
        self._cluster = context.first_cluster

    def job(self, proc: int) -> ClassAd:
        """Return the ad of the current job. Call `SubmitCommands.advance` first."""
        ids = ClassAd({"ClusterId": self._cluster, "ProcId": proc}).entries
        return ClassAd.from_entries([*ids, *self._launch.ad().entries, *self._rest.ad().entries, *ids])


class _CachedAd:
    """An ad that is rebuilt only when one of the commands that it was built from has a new value."""

    def __init__(self, commands: SubmitCommands, make: Callable[[], ClassAd]) -> None:
        self._commands = commands
        self._make = make
        self._ad: ClassAd | None = None
        self._read: dict[str, str | None] = {}

    def ad(self) -> ClassAd:
        self._commands.varying = {}
        if self._ad is None or any(self._commands.text(name) != text for name, text in self._read.items()):
            self._ad = self._make()
            self._read = self._commands.varying
        return self._ad


def _description(commands: SubmitCommands, context: SubmitContext) -> ClassAd:
    program = program_attributes(commands, context)
    custom = custom_attributes(commands)
    job = ClassAd(
        {
            **{name: submit_defaults().expr(name) for name in ("MyType", "JobStatus", "JobPrio", "Rank")},
            "TargetType": "Machine",
            "Owner": context.owner,
            **program,
            **host_attributes(commands, is_parallel=program["JobUniverse"] == Universe.PARALLEL),
            **request_attributes(commands, defaulted=program["JobUniverse"] != Universe.GRID),
            **setting_attributes(commands, context.owner),
        }
    ).updated(custom)
    own = commands.value(EXPRESSION, "requirements")
    if "Requirements" in job:
        if own is not None:
            commands.warn("+Requirements takes the place of this", "requirements")
        return job
    if own is not None and "requirements" in attributes_in(own):
        raise commands.error("requirements refer to themselves", "write $(requirements)", "requirements")
    return job.updated({"Requirements": requirements(job, own)})
