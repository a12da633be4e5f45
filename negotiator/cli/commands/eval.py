"""`negotiator eval`."""

import json
from collections.abc import Sequence

import click

from classads.ad import ClassAd
from classads.errors import InputError
from classads.formats.reading import read
from classads.formats.writing import write
from classads.nodes import literal
from classads.unparser import unparse
from negotiator.cli.options.common import json_option, now_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say


@command(
    "negotiator eval '2 + 2 == 4 && \"a\" =!= undefined'",
    "negotiator eval Requirements --my slot.ad --target job.ad",
)
@click.argument("expression")
@click.option(
    "--my", metavar="FILE", help="The ad that MY names. With several in the file, each gives a value."
)
@click.option("--target", metavar="FILE", help="The ad that TARGET names, or likewise several.")
@now_option
@json_option
def eval(expression: str, my: str | None, target: str | None, now: int | None, as_json: bool) -> None:
    """Evaluate a ClassAd expression.

    Put -- before an expression that could be taken for an option, such as -now.
    """
    from classads.parser import parse
    from classads.scalar import evaluate

    parsed, targets = parse(expression), _ads(target)
    values = [literal(evaluate(parsed, mine, other, now)) for mine in _ads(my) for other in targets]
    if as_json:
        holders = json.loads(write((ClassAd({"Value": value}) for value in values), "json"))
        say(*(json.dumps(holder["Value"]) for holder in holders))
    else:
        say(*map(unparse, values))


eval.ignore_unknown_options = True  # -Memory is an expression


def _ads(path: str | None) -> Sequence[ClassAd | None]:
    if path is None:
        return [None]
    if ads := read(path):
        return ads
    raise InputError("this file holds no ad", file=path)
