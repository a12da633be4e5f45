"""`negotiator match`."""

import gc
import time

import click

from classads.garbage import without_collection
from negotiator.cli.options.common import json_option, wide_option
from negotiator.cli.options.pool_files import PoolFiles, pool_files_options
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say_table


@command(
    "negotiator match --slots slots.ads --jobs jobs.ads --policy site.conf",
    "condor_status -long | negotiator match --slots - --jobs job.sub --stock --json",
)
@pool_files_options
@wide_option
@json_option
def match(files: PoolFiles, width: int | None, as_json: bool) -> None:
    """Show what one cycle would decide, on files or a live pool.

    Nothing is started or changed. Running jobs among --jobs tell which claims form gangs.
    Beside --pool, a file takes the place of that part of the pool.
    """
    from negotiator.api.rows import plan_json
    from negotiator.cli.views.plan import plan_tables
    from negotiator.cycle.negotiation import negotiate

    if not (files.pool or (files.slot_files and files.job_files)):
        raise click.UsageError("Give both --slots and --jobs, or --pool.")
    started = time.process_time()
    with without_collection():
        policy = files.policy()
        snapshot = files.snapshot(policy)
        read = time.process_time()
        plan = negotiate(snapshot, policy)
        cycle_seconds = time.process_time() - read
        gc.freeze()  # the ads and the plan live until we exit, so the collector need not walk them
    if as_json:
        emit_json(plan_json(plan, read_seconds=read - started, cycle_seconds=cycle_seconds))
    else:
        say_table(plan_tables(plan), width=width)
