"""`negotiator edit`."""

import re
from collections.abc import Sequence

import click

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import Expr, Reference
from classads.parser import parse_old
from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import constraint_option, state_option
from negotiator.cli.options.selection import Selection, all_option, report
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import warn_of

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_JOB_OR_CLUSTER = re.compile(r"[0-9]+(\.[0-9]*)?")


@command(
    "negotiator edit 7.0 RequestMemory 2048",
    "negotiator edit 7 8 RequestCpus=2 'ProjectName=\"sweep\"'",
    "negotiator edit -constraint 'JobStatus == 5' PeriodicRemove false",
)
@click.argument("words", metavar="[TARGET]... NAME VALUE...", nargs=-1, required=True)
@constraint_option
@all_option
@state_option
def edit(
    words: tuple[str, ...], constraints: tuple[str, ...], every_job: bool, state: str | None
) -> ExitStatus:
    """Set attributes of queued jobs, as condor_qedit does.

    Write NAME VALUE or NAME=VALUE. A value is an expression, so a string needs double quotes. A running job
    keeps its slot, and a new request applies from its next start.
    """
    count = next((n for n, word in enumerate(words) if not _JOB_OR_CLUSTER.fullmatch(word)), len(words))
    if not (count or constraints or every_job) and "=" not in words[0]:
        count = 1  # a user or a gang
    selection, attributes = Selection(words[:count], constraints, every_job), _attributes(words[count:])
    outcome = Client(state).edit(*selection.targets, constraint=selection.constraint, attributes=attributes)
    return report(outcome, "edited")


def _attributes(words: Sequence[str]) -> ClassAd:
    attributes, rest = {}, iter(words)
    for word in rest:
        name, equals, text = word.partition("=")
        value = text if equals else next(rest, "")
        if not _NAME.fullmatch(name := name.strip()) or not value.strip():
            raise click.UsageError(f"{word[:80]!r} is not an attribute's name with a value.")
        attributes[name] = _expression(name, value)
    return ClassAd(attributes)


def _expression(name: str, text: str) -> Expr:
    try:
        expr = parse_old(text)
    except InputError as error:
        fix = "a string needs double quotes, and memory is a plain number of MB"
        raise InputError(f"in the value of {name}: {error.cause}", fix=fix) from None
    if isinstance(expr, Reference):
        warn_of([f"{name} refers to the attribute {expr}; for a string, write '\"{expr}\"'"])
    return expr
