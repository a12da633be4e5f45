"""The options by which `rm`, `hold`, `release` and `prio` choose jobs, and their common report."""

from collections.abc import Sequence

import click

from negotiator.api.messages import Changed
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import all_of, constraint_option, option_group, targets_argument
from negotiator.cli.terminal import say, warn

_JOBS_LISTED = 20


class Selection:
    def __init__(self, targets: Sequence[str], constraints: Sequence[str], every_job: bool) -> None:
        if not (targets or constraints or every_job):
            raise click.UsageError("Name a job, a cluster or a user, or give -constraint or -all.")
        self.targets = targets
        self.constraint = all_of(*constraints) if targets or constraints else "true"


def report(outcome: Changed, done: str) -> ExitStatus:
    """Print the outcome for each job. Return a failure status if any was refused, or none was found."""
    changed, refused = outcome["changed"], outcome["refused"]
    if len(changed) > _JOBS_LISTED:
        say(f"{len(changed)} jobs {done}, from {changed[0]} to {changed[-1]}")
    else:
        say(*(f"Job {job} {done}" for job in changed))
    for name, why in refused.items():
        warn(f"error: {name}: {why}")
    if not changed and not refused:
        warn("error: no job matches")
    return ExitStatus.DONE if changed and not refused else ExitStatus.FAILED


all_option = click.option(
    "--all", "every_job", is_flag=True, help="All your jobs; for an administrator, everyone's."
)
reason_option = click.option("--reason", metavar="TEXT", help="Why, to be kept in the job's ad.")
selection_options = option_group("selection", Selection, targets_argument, constraint_option, all_option)
