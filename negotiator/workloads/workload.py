"""The inputs and the result of reading a file of jobs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import attrs

from classads.ad import ClassAd
from policies.language.lines import Location


@attrs.frozen
class Additions:
    """What condor_submit's command line adds to a submit file."""

    assignments: Sequence[str] = ()
    """Lines for the top of the file."""
    appended: Sequence[str] = ()
    """Lines for just above each `queue` statement."""
    queue: str | None = None
    """The rest of the `queue` statement, for a file that has none."""

    def __bool__(self) -> bool:
        return bool(self.assignments or self.appended) or self.queue is not None


@attrs.frozen(kw_only=True)
class SubmitContext:
    """Who submits a file, from which directory, and with which options."""

    owner: str
    cwd: Path
    first_cluster: int
    environment: Mapping[str, str]
    file_system_domain: str
    allow_commands: bool
    check_files: bool
    additions: Additions
    knobs: Mapping[str, str] = attrs.field(factory=dict)
    """What the policy says about manifests: see `policies.manifests.manifest_knobs`."""
    run_on_host: bool = False
    """Whether a manifest's commands become the jobs' own."""
    to_schedd: bool = False
    """Whether the jobs are for an HTCondor schedd, which can run a manifest's images."""
    slots: Callable[[], Sequence[ClassAd]] | None = None
    """Gives the pool's slots, whose claims show the pods that a manifest's rules may refer to."""
    has_other_jobs: bool = False
    """Whether the pool has or will get jobs that neither this file nor its slots show."""

    @property
    def runs_pods(self) -> bool:
        """Whether a manifest's jobs get their commands, in a container or outside."""
        return self.run_on_host or self.to_schedd


@attrs.frozen
class QueuedBatch:
    """A `queue` statement of a submit file, and the jobs that it made."""

    location: Location
    environment: str
    """The `environment` command in force, with its macros unexpanded."""
    is_quoted: bool
    """Whether that command is in double quotes once they are expanded."""
    jobs: Sequence[ClassAd]


@attrs.frozen
class SubmitSource:
    """A submit file as it was written."""

    text: str
    file: str
    statements: Sequence[QueuedBatch]


@attrs.frozen
class Workload:
    """The job and gang ads of a file, in the order written, and the warnings for the user."""

    ads: tuple[ClassAd, ...]
    warnings: tuple[str, ...] = ()
    source: SubmitSource | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
