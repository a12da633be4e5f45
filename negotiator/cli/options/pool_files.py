"""The options that describe a pool by files, for commands that run a cycle with no daemon."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import click

from classads.ad import ClassAd
from negotiator.cli.options.common import (
    Decorator,
    allow_commands_option,
    now_option,
    option_group,
    policy_option,
    pool_option,
    stock_option,
)
from negotiator.cli.terminal import warn_of

if TYPE_CHECKING:
    from negotiator.model.snapshot import Snapshot
    from policies.policy import Policy


class PoolFiles(NamedTuple):
    slot_files: Sequence[str] = ()
    job_files: Sequence[str] = ()
    policy_files: Sequence[str] = ()
    priorities_file: str | None = None
    now: int | None = None
    stock: bool = False
    allow_commands: bool = False
    pool: str | None = None

    def policy(self) -> Policy:
        from policies.loading import load
        from policies.support import policy_warnings

        policy = load(*self.policy_files, allow_commands=self.allow_commands)
        warn_of(policy_warnings(policy))
        if self.pool:
            from negotiator.pools.htcondor.settings import for_real_pool

            policy = for_real_pool(policy)
        return policy.stock() if self.stock else policy

    def snapshot(self, policy: Policy) -> Snapshot:
        """Build a snapshot from the files as written. No slot expires, and no priority decays."""
        from negotiator.cli.options import live_pool
        from negotiator.model.memory import Memory
        from negotiator.model.snapshot import Snapshot
        from negotiator.workloads.priorities import read_priorities
        from negotiator.workloads.reading import read_slots
        from policies.manifests import manifest_knobs

        if [*self.slot_files, *self.job_files, self.priorities_file].count("-") > 1:
            raise click.UsageError("Only one file can be standard input.")
        live = live_pool.snapshot(self.pool, policy) if self.pool else Snapshot((), (), int(time.time()))
        slots = [
            slot for path in self.slot_files for slot in read_slots(path, manifest_knobs(policy), warn_of)
        ]
        pool = slots if self.slot_files else live.slots
        return Snapshot(
            pool,
            self._jobs(policy, pool) if self.job_files else live.jobs,
            live.now if self.now is None else self.now,
            memory=Memory(read_priorities(self.priorities_file)) if self.priorities_file else live.memory,
            requests=() if self.job_files else live.requests,
            demand={} if self.job_files else live.demand,
        )

    def _jobs(self, policy: Policy, slots: Sequence[ClassAd]) -> list[ClassAd]:
        from negotiator.workloads.reading import read_jobs
        from policies.manifests import manifest_knobs

        jobs: list[ClassAd] = []
        for path in self.job_files:
            workload = read_jobs(
                path,
                first_cluster=max((job.integer("ClusterId", 0) for job in jobs), default=0) + 1,
                file_system_domain=policy.lookup("FILESYSTEM_DOMAIN"),
                allow_commands=self.allow_commands,
                knobs=manifest_knobs(policy),
                slots=lambda: slots,
                has_other_jobs=len(self.job_files) > 1,
            )
            warn_of(workload.warnings)
            jobs += workload.ads
        return jobs


def _files(flag: str, name: str, text: str) -> Decorator:
    return click.option(
        flag, name, metavar="FILE", type=click.Path(allow_dash=True), multiple=True, help=text
    )


slots_option = _files("--slots", "slot_files", "Slot ads in any format, or Nodes. May be given again.")
jobs_option = _files(
    "--jobs", "job_files", "Job and gang ads, a submit file or a manifest. May be given again."
)
pool_files_options = option_group(
    "files",
    PoolFiles,
    slots_option,
    jobs_option,
    policy_option,
    click.option(
        "--priorities",
        "priorities_file",
        metavar="FILE",
        type=click.Path(allow_dash=True),
        help='Accounting ads, or JSON like {"alice@example.org": {"priority": 2, "factor": 1000}}.',
    ),
    now_option,
    stock_option,
    allow_commands_option,
    pool_option,
)
