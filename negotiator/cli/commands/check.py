"""`negotiator check`."""

from __future__ import annotations

import time
from collections import Counter
from typing import TYPE_CHECKING

import click

from negotiator.api.client import Client
from negotiator.api.errors import NotRunning
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import (
    allow_commands_option,
    json_option,
    now_option,
    pool_option,
    state_option,
)
from negotiator.cli.options.live_pool import LivePool
from negotiator.cli.options.pool_files import PoolFiles, jobs_option, slots_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say
from negotiator.model.wording import counted

if TYPE_CHECKING:
    from negotiator.model.snapshot import Snapshot
    from policies.lint.findings import PolicyFinding
    from policies.policy import Policy


@command(
    "negotiator check site.conf",
    "negotiator check base.conf trial.conf --slots slots.ads --jobs jobs.ads --json",
    "negotiator check /etc/condor/condor_config --pool cm.example.org --strict",
)
@click.argument("policy_files", metavar="POLICY...", nargs=-1, required=True, type=click.Path())
@slots_option
@jobs_option
@pool_option
@now_option
@click.option("--strict", is_flag=True, help="Exit with status 1 if there is a warning.")
@allow_commands_option
@json_option
@state_option
def check(
    policy_files: tuple[str, ...],
    slot_files: tuple[str, ...],
    job_files: tuple[str, ...],
    pool: str | None,
    now: int | None,
    strict: bool,
    allow_commands: bool,
    as_json: bool,
    state: str | None,
) -> ExitStatus:
    """Find mistakes and known traps in a policy.

    Each file is read on top of those before it. The policy is also held against a pool: that of the files
    or of --pool, else the daemon's if one is running. The exit status is 2 if there is an error.
    """
    from negotiator.advice.policy_check import check_against
    from policies.lint.checking import PoolFacts, lint
    from policies.lint.findings import Severity
    from policies.lint.syntax import load_leniently

    policy, findings = load_leniently(policy_files, allow_commands)
    snapshot = None
    if policy:
        files = PoolFiles(slot_files, job_files, now=now, allow_commands=allow_commands)
        snapshot = _snapshot(files, pool, state, policy)
        findings += (
            check_against(policy, snapshot, is_real=bool(pool)) if snapshot else lint(policy, PoolFacts())
        )
    findings = sorted(dict.fromkeys(findings), key=lambda it: (it.location.file, it.location.line or 0))
    counts = Counter(finding.severity for finding in findings)
    totals = {f"{severity}s": counts[severity] for severity in Severity}
    ads = snapshot and {"slots": len(snapshot.slots), "jobs": len(snapshot.jobs)}
    if as_json:
        emit_json({"findings": list(map(_row, findings)), **totals, "pool": ads})
    else:
        against = f"against {_counted(ads, ' and ')}" if ads else "with no pool"
        say(*(f"{finding}\n" for finding in findings), f"{_counted(totals, ', ')}; checked {against}")
    if counts[Severity.ERROR]:
        return ExitStatus.BAD_INPUT
    return ExitStatus.FAILED if strict and counts[Severity.WARNING] else ExitStatus.DONE


def _snapshot(files: PoolFiles, pool: str | None, state: str | None, policy: Policy) -> Snapshot | None:
    from attrs import evolve

    from negotiator.model.snapshot import Snapshot

    if pool:
        # Whole ads: a cycle asks only for what it reads, and a misspelt name needs the others.
        live, given = LivePool(pool), files.snapshot(policy)
        queues = () if files.job_files else live.queues().values()
        jobs = [*given.jobs, *(job for queue in queues for job in queue)]
        return evolve(given, slots=given.slots or live.slots(), jobs=jobs)
    if files.slot_files or files.job_files:
        return files.snapshot(policy)
    try:
        client = Client(state)
        return Snapshot(client.slots(), client.jobs(), files.now or int(time.time()))
    except NotRunning:
        if state:
            raise
        return None


def _row(finding: PolicyFinding) -> dict[str, object]:
    place = finding.location
    return {
        "severity": finding.severity,
        "code": finding.code,
        "file": place.file,
        "line": place.line,
        "column": place.column,
        "message": finding.message,
        "fix": finding.fix,
        "suggestion": finding.suggestion,
    }


def _counted(counts: dict[str, int], joint: str) -> str:
    return joint.join(counted(count, plural.removesuffix("s")) for plural, count in counts.items())
