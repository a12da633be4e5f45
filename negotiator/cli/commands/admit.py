"""`negotiator admit`."""

import os
from collections.abc import Sequence

import click

from classads.ad import ClassAd
from negotiator.api.errors import DaemonError
from negotiator.api.messages import AssessmentRow
from negotiator.cli.advisers import DaemonAdviser, LocalAdviser, adviser_for
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import admission_option, json_option, state_option
from negotiator.cli.options.job_files import JobFile
from negotiator.cli.options.pool_files import PoolFiles, pool_files_options
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say, warn
from negotiator.cli.views.advice import assessment_lines
from negotiator.cli.views.table import plain_table

_TERMS = {
    "start_delay": "GuestStartDelay",
    "run_time": "GuestRunTime",
    "evictions_per_hour": "EvictionsPerHour",
    "free_cpus": "GuestFreeCpus",
}


@command(
    "negotiator admit job.sub",
    "negotiator admit gang.ad --slots slots.ads --policy site.conf --json",
    "negotiator admit job.sub --site cm.example.org --site /var/lib/negotiator --site cloud.ads",
)
@click.argument("words", metavar="FILE [KEY=VALUE]...", nargs=-1, type=click.Path(allow_dash=True))
@pool_files_options
@click.option(
    "--site",
    "sites",
    metavar="SITE",
    multiple=True,
    help="Rank sites for the jobs: a daemon's state directory, a file of slots, or a pool's collector.",
)
@admission_option
@json_option
@state_option
def admit(
    words: tuple[str, ...],
    files: PoolFiles,
    sites: tuple[str, ...],
    admission: str | None,
    as_json: bool,
    state: str | None,
) -> ExitStatus:
    """Say whether jobs would start now, wait, or never run. Nothing is queued.

    It asks the daemon, unless --slots, --pool or --site is given. The exit status is 1 for a rejection.
    """
    file = JobFile(words, (), None, None, files.allow_commands, run_on_host=False)
    if sites and (files.slot_files or files.pool or "-" in words):
        raise click.UsageError("With --site, give each slot file or pool as a site, and the jobs in a file.")
    if sites:
        assessment = _rank(sites, file, files, as_json=as_json)
    else:
        assessment = adviser_for(files, state).admit(file, admission)
        if as_json:
            emit_json(assessment)
        else:
            say(*assessment_lines(assessment))
    return ExitStatus.FAILED if assessment["verdict"] == "reject" else ExitStatus.DONE


def _rank(sites: Sequence[str], file: JobFile, files: PoolFiles, *, as_json: bool) -> AssessmentRow:
    """Print the sites, the best first, and return its answer. One that does not answer is left out."""
    from negotiator.advice.admission import Verdict
    from negotiator.advice.site import rank_of_site

    answers = []
    for site in sites:
        try:
            adviser = _adviser(site, files)
            answers.append((site, adviser.admit(file, "strict"), adviser.terms()))
        except (DaemonError, click.ClickException) as error:
            warn(f"warning: {site} is left out: {error}")
    if not answers:
        raise click.ClickException("no site answered")
    answers.sort(key=lambda answer: rank_of_site(Verdict(answer[1]["verdict"]), answer[2]))
    best = answers[0][1]
    terms = {site: _terms(ad) for site, _, ad in answers}
    if as_json:
        emit_json({**best, "sites": [{"site": site, **row, **terms[site]} for site, row, _ in answers]})
    else:
        rows = (
            [site, row["verdict"], *terms[site].values(), *row["reasons"][:1]] for site, row, _ in answers
        )
        say(*plain_table(f"SITE VERDICT {' '.join(_TERMS).upper()} CAN_BE_EVICTED REASON", rows))
    return best


def _terms(site: ClassAd) -> dict[str, object]:
    numbers = {field: site.number(name) for field, name in _TERMS.items()}
    return {**numbers, "can_be_evicted": site.flag("GuestsCanBeEvicted")}


def _adviser(site: str, files: PoolFiles) -> DaemonAdviser | LocalAdviser:
    if os.path.isdir(site):
        return DaemonAdviser(site)
    is_file = os.path.exists(site) or os.sep in site
    return LocalAdviser(files._replace(slot_files=[site]) if is_file else files._replace(pool=site))
