"""`negotiator q`."""

import json
import time
from collections import Counter
from collections.abc import Iterable

import click

from classads.ad import ClassAd
from negotiator.api.client import Client
from negotiator.cli.options.common import (
    all_of,
    constraint_option,
    limit_option,
    pool_option,
    state_option,
    targets_argument,
    wide_option,
)
from negotiator.cli.options.listing import ListingOptions, listing_options
from negotiator.cli.options.live_pool import LivePool
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say, say_table
from negotiator.cli.views import jobs as views
from negotiator.cli.views.times import moment
from negotiator.model.jobs import JobStatus

_ANALYZED = 100  # jobs, unless -limit says otherwise
_VIEWS = {JobStatus.RUNNING: views.RUNNING, JobStatus.IDLE: views.IDLE, JobStatus.HELD: views.HELD}
_COUNTS = {
    JobStatus.IDLE: "IdleJobs",
    JobStatus.RUNNING: "RunningJobs",
    JobStatus.HELD: "HeldJobs",
    JobStatus.REMOVED: "RemovedJobs",
}


@command(
    "negotiator q -allusers -nobatch",
    "negotiator q 7 -af:jh Owner RequestMemory RemoteHost",
    "negotiator q -constraint 'RequestGpus > 0' -json",
)
@targets_argument
@click.option("--allusers", "--all", is_flag=True, help="Everyone's jobs.")
@click.option("--global", hidden=True, is_flag=True, expose_value=False)  # every schedd is always shown
@click.option("--run", is_flag=True, help="Running jobs, and where they run.")
@click.option("--idle", is_flag=True, help="Idle jobs, and why they wait.")
@click.option("--hold", "--held", is_flag=True, help="Held jobs, and why they are held.")
@constraint_option
@limit_option
@click.option("--nobatch", is_flag=True, help="A line for each job, not for each batch.")
@click.option("--totals", is_flag=True, help="Only the totals.")
@click.option("--analyze", is_flag=True, help="Say why each job waits, as `why` does.")
@click.option("--better-analyze", is_flag=True, help="The same, with each job's Requirements.")
@wide_option
@listing_options
@state_option
@pool_option
def q(
    targets: tuple[str, ...],
    allusers: bool,
    run: bool,
    idle: bool,
    hold: bool,
    constraints: tuple[str, ...],
    limit: int | None,
    nobatch: bool,
    totals: bool,
    analyze: bool,
    better_analyze: bool,
    width: int | None,
    listing: ListingOptions,
    state: str | None,
    pool: str | None,
) -> None:
    """Show the jobs in the queue.

    Unless jobs or users are named, users see their own jobs and administrators see all.
    With --pool, everyone sees all, schedd by schedd.
    """
    statuses = [status for status, wanted in zip(_VIEWS, (run, idle, hold), strict=True) if wanted]
    in_status = " || ".join(f"JobStatus == {status}" for status in statuses) or None
    view = _VIEWS[statuses[0]] if len(statuses) == 1 else views.EACH_JOB if nobatch else views.BATCHES
    constraint, values = all_of(*constraints, in_status), listing.values(view.attributes)
    if analyze or better_analyze:
        values, limit = {"GlobalJobId": "GlobalJobId"}, _ANALYZED if limit is None else limit
    client: LivePool | Client
    user = None
    if pool:
        client = LivePool(pool)
        queues = client.queues(*targets, constraint=constraint, values=values, limit=limit)
    else:
        client = Client(state)
        info = client.info()
        if own := None if targets or allusers or info["administrator"] else info["caller"]:
            targets, user = (own,), f"{own}@{info['uid_domain']}"
            constraint = all_of(
                constraint, f"Owner =?= {json.dumps(own, ensure_ascii=False)}"
            )  # not a gang of that name
        queues = {info["machine"]: client.jobs(*targets, constraint=constraint, values=values, limit=limit)}
    jobs = [job for queue in queues.values() for job in queue]
    if analyze or better_analyze:
        _analyze(jobs, pool, state, with_requirements=better_analyze, as_json=listing.is_json)
        return
    if listing:
        listing.show(jobs)
        return
    now = int(time.time())
    for schedd, queue in queues.items():
        heading = ["", "", f"-- Schedd: {schedd} @ {moment(now, '%m/%d/%y %H:%M:%S')}"]
        say_table(heading if totals else [*heading, *view.render(queue, now)], width=width)
    if totals or view not in (views.RUNNING, views.IDLE):
        # A pool's Submitter ads can be minutes old, so its jobs are counted if all of them are at hand.
        has_all = pool and not (targets or constraint) and limit is None
        submitters = None if has_all else client.submitters()
        say_table([*([] if totals else [""]), *_totals(jobs, submitters, user), ""], width=0)


def _analyze(
    jobs: list[ClassAd], pool: str | None, state: str | None, *, with_requirements: bool, as_json: bool
) -> None:
    from negotiator.cli.advisers import adviser_for
    from negotiator.cli.options.pool_files import PoolFiles
    from negotiator.cli.views.advice import explanation_lines

    adviser = adviser_for(PoolFiles(pool=pool), state)
    explanations = adviser.why(*(job.string("GlobalJobId", "") for job in jobs)) if jobs else []
    if as_json:
        emit_json(explanations)
        return
    for explanation in explanations:
        say("", *explanation_lines(explanation, with_requirements=with_requirements))


def _totals(jobs: list[ClassAd], submitters: list[ClassAd] | None, user: str | None) -> list[str]:
    lines = [views.totals_line("query", views.status_counts(jobs))]
    if submitters is None:
        return [*lines, views.totals_line("all users", views.status_counts(jobs))]
    if user:
        lines.append(views.totals_line(user, _counts(ad for ad in submitters if ad.string("User") == user)))
    return [*lines, views.totals_line("all users", _counts(submitters))]


def _counts(submitters: Iterable[ClassAd]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for submitter in submitters:
        counts.update({status: submitter.integer(name, 0) for status, name in _COUNTS.items()})
    return counts
