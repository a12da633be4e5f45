"""`negotiator prio`."""

import re

import click

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import constraint_option, state_option, targets_argument
from negotiator.cli.options.selection import Selection, all_option, report
from negotiator.cli.options.spelling import command

_STEP = re.compile(r"[+-][0-9]{1,18}")


@command("negotiator prio -p 10 7.0", "negotiator prio +5 7", "negotiator prio -3 -all")
@targets_argument
@click.option("--priority", "-p", metavar="N", type=int, help="The new priority.")
@constraint_option
@all_option
@state_option
def prio(
    targets: tuple[str, ...],
    priority: int | None,
    constraints: tuple[str, ...],
    every_job: bool,
    state: str | None,
) -> ExitStatus:
    """Change the order in which one user's jobs start: higher goes first.

    Give -p N to set the priority, or +N or -N to move it.
    """
    steps = [int(word) for word in targets if _STEP.fullmatch(word)]
    if len(steps) + (priority is not None) != 1:
        raise click.UsageError("Give one of -p N, +N and -N.")
    selection = Selection([word for word in targets if not _STEP.fullmatch(word)], constraints, every_job)
    amount = steps[0] if priority is None else priority
    outcome = Client(state).set_job_priority(
        *selection.targets, constraint=selection.constraint, priority=amount, relative=bool(steps)
    )
    return report(outcome, f"moved by {amount:+}" if steps else f"set to priority {amount}")
