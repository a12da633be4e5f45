"""`negotiator report`."""

import click

from negotiator.api.client import Client
from negotiator.cli.options.common import state_option
from negotiator.cli.options.spelling import command


@command("negotiator report Ready=true", "negotiator report Backlog=120 Loss=0.31")
@click.argument("settings", metavar="NAME=VALUE...", nargs=-1, required=True)
@click.option(
    "--job", metavar="ID", envvar="NEGOTIATOR_JOB", required=True, help="By default the job that calls."
)
@state_option
def report(settings: tuple[str, ...], job: str, state: str | None) -> None:
    """From inside a running job: put numbers and booleans into its ad.

    A gang's Ready and DesiredReplicas expressions read them. They last until the job loses its slot.
    """
    Client(state).report(job, dict(map(_setting, settings)))


def _setting(word: str) -> tuple[str, float]:
    name, _, text = (part.strip() for part in word.partition("="))
    if text.lower() in ("true", "false"):
        return name, text.lower() == "true"
    try:
        return name, int(text) if text.lstrip("+-").isdecimal() and len(text) < 19 else float(text)
    except ValueError:
        raise click.UsageError(f"{word[:80]!r} is not NAME=VALUE with a number, true or false.") from None
