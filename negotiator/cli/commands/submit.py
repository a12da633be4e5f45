"""`negotiator submit`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import click
from click.core import ParameterSource

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import (
    admission_option,
    json_option,
    policy_option,
    pool_option,
    state_option,
)
from negotiator.cli.options.job_files import JobFile, job_file_options
from negotiator.cli.options.spelling import command
from negotiator.cli.options.times import seconds
from negotiator.cli.terminal import emit_json, say, warn_of
from negotiator.cli.waiting import wait_for
from negotiator.model.jobs import cluster_of


@command(
    "negotiator submit job.sub",
    "negotiator submit job.sub input=run7.dat -terse",
    "negotiator submit gang.ad --wait --timeout 10m",
    "negotiator submit train.yaml --pool cm.example.org",
)
@job_file_options
@click.option("--terse", is_flag=True, help="Print only the first and last job id.")
@json_option
@click.option("--wait", is_flag=True, help="Return when the jobs have ended.")
@click.option("--timeout", metavar="TIME", type=seconds, help="Wait at most this long (90, 10m, 2h).")
@click.option("--keep", is_flag=True, help="Leave unfinished jobs in the queue when the time is up.")
@admission_option
@state_option
@pool_option
@click.option("--name", "schedd", metavar="SCHEDD", help="With --pool: the schedd. Default: this machine's.")
@policy_option
def submit(
    file: JobFile,
    terse: bool,
    as_json: bool,
    wait: bool,
    timeout: float | None,
    keep: bool,
    admission: str | None,
    state: str | None,
    pool: str | None,
    schedd: str | None,
    policy_files: Sequence[str],
) -> ExitStatus:
    """Queue all the jobs of a submit file, a manifest or ads, or none.

    KEY=VALUE defines a macro above the first line of a submit file. Jobs that can never run are refused.

    With --wait the exit status is 0 if every job succeeded, and 1 if one failed. When the time is up,
    unfinished jobs are removed so that they can be tried elsewhere. The status is then 3 if a job never
    started, 4 if one was evicted, and 1 if one was simply still running.

    With --pool the jobs go to a schedd, through the condor_submit on PATH. Then --append also works on ads
    and manifests, and --policy gives the knobs for reading a manifest.
    """
    if pool is not None:
        _refuse_with_pool("wait", "timeout", "keep", "admission", "state")
        _report(_submit_to_pool(file, pool, schedd, policy_files), terse=terse, as_json=as_json)
        return ExitStatus.DONE
    if schedd is not None or policy_files:
        raise click.UsageError("--name and --policy need --pool. The daemon has its own queue and policy.")
    client = Client(state)
    info, cluster = client.info(), client.new_cluster()
    ads = file.read(
        info["manifest_knobs"], cluster=cluster, owner=info["caller"], to_run=True, slots=client.slots
    )
    jobs = client.submit(ads, cluster=cluster, admission=admission, on_warning=lambda line: warn_of([line]))
    _report(jobs, terse=terse, as_json=as_json)
    if wait or timeout is not None:
        return wait_for(client, list(map(cluster_of, jobs)), timeout=timeout, keep=keep)
    return ExitStatus.DONE


def _refuse_with_pool(*options: str) -> None:
    for name in options:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(
                f"--{name} is for the daemon's own queue. With --pool, use condor_wait to wait for jobs,"
                " and `negotiator admit --pool` to check them."
            )


def _submit_to_pool(file: JobFile, pool: str, schedd: str | None, policy_files: Sequence[str]) -> list[str]:
    from negotiator.cli.condor_submit import condor_submit
    from negotiator.cli.options.live_pool import LivePool
    from policies.loading import load
    from policies.manifests import manifest_knobs

    description = file.for_a_schedd(manifest_knobs(load(*policy_files)), to_run=True)
    jobs = condor_submit(description.text, pool, schedd)
    if description.has_gangs:
        with suppress(click.ClickException):  # a user who may submit need not be able to read the collector
            if LivePool(pool).has_stock_negotiator():
                warn_of(["this pool runs condor_negotiator, which will never match a gang's members"])
    return jobs


def _report(jobs: Sequence[str], *, terse: bool, as_json: bool) -> None:
    if as_json:
        emit_json({"jobs": jobs})
    else:
        say(*_receipts(jobs, terse=terse))


def _receipts(jobs: Sequence[str], *, terse: bool) -> Iterator[str]:
    for cluster, members in groupby(jobs, key=cluster_of):
        ids = list(members)
        yield f"{ids[0]} - {ids[-1]}" if terse else f"{len(ids)} job(s) submitted to cluster {cluster}."
