"""`negotiator submit`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import click

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import admission_option, json_option, state_option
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
)
@job_file_options
@click.option("--terse", is_flag=True, help="Print only the first and last job id.")
@json_option
@click.option("--wait", is_flag=True, help="Return when the jobs have ended.")
@click.option("--timeout", metavar="TIME", type=seconds, help="Wait at most this long (90, 10m, 2h).")
@click.option("--keep", is_flag=True, help="Leave unfinished jobs in the queue when the time is up.")
@admission_option
@state_option
def submit(
    file: JobFile,
    terse: bool,
    as_json: bool,
    wait: bool,
    timeout: float | None,
    keep: bool,
    admission: str | None,
    state: str | None,
) -> ExitStatus:
    """Queue all the jobs of a submit file, a manifest or ads, or none.

    KEY=VALUE defines a macro above the first line of a submit file. Jobs that can never run are refused.

    With --wait the exit status is 0 if every job succeeded, and 1 if one failed. When the time is up,
    unfinished jobs are removed so that they can be tried elsewhere. The status is then 3 if a job never
    started, 4 if one was evicted, and 1 if one was simply still running.
    """
    client = Client(state)
    info, cluster = client.info(), client.new_cluster()
    ads = file.read(
        info["manifest_knobs"], cluster=cluster, owner=info["caller"], to_run=True, slots=client.slots
    )
    jobs = client.submit(ads, cluster=cluster, admission=admission, on_warning=lambda line: warn_of([line]))
    if as_json:
        emit_json({"jobs": jobs})
    else:
        say(*_receipts(jobs, terse=terse))
    if wait or timeout is not None:
        return wait_for(client, list(map(cluster_of, jobs)), timeout=timeout, keep=keep)
    return ExitStatus.DONE


def _receipts(jobs: Sequence[str], *, terse: bool) -> Iterator[str]:
    for cluster, members in groupby(jobs, key=cluster_of):
        ids = list(members)
        yield f"{ids[0]} - {ids[-1]}" if terse else f"{len(ids)} job(s) submitted to cluster {cluster}."
