"""`negotiator scale`."""

import click

from negotiator.api.client import Client
from negotiator.cli.options.common import state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import one_line, say


@command("negotiator scale train worker 8", "negotiator scale serve 4")
@click.argument("gang")
@click.argument("words", metavar="[ROLE] REPLICAS", nargs=-1)
@state_option
def scale(gang: str, words: tuple[str, ...], state: str | None) -> None:
    """Change how many replicas a role of a gang has.

    GANG is a name or a cluster. ROLE may be left out if the gang has only one, or only one with
    MinReplicas or MaxReplicas. New members start as they find room; the highest indices go first.
    """
    if len(words) not in (1, 2) or not (words[-1].isdecimal() and len(words[-1]) < 19):
        raise click.UsageError("Give a role and a whole number of replicas, as in: scale train worker 8")
    jobs = Client(state).scale(gang, int(words[-1]), role=words[0] if len(words) == 2 else None)
    say(one_line(f"Gang {gang} now has {len(jobs)} member(s)."))
