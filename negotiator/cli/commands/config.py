"""`negotiator config`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import allow_commands_option, json_option, policy_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say, warn, warn_of

if TYPE_CHECKING:
    from policies.config import Config


@command(
    "negotiator config PREEMPTION_REQUIREMENTS --policy site.conf",
    "negotiator config -verbose START --policy site.conf --subsystem STARTD",
    "negotiator config -dump GROUP_ --policy site.conf",
)
@click.argument("knobs", metavar="[KNOB]...", nargs=-1)
@policy_option
@click.option(
    "--subsystem",
    metavar="NAME",
    default="TOOL",
    help="Read as NEGOTIATOR, STARTD or another. Default: TOOL.",
)
@click.option("--verbose", "-v", is_flag=True, help="Also where each value was defined, and its text there.")
@click.option("--dump", is_flag=True, help="Every knob that is set, or those whose names contain a KNOB.")
@allow_commands_option
@json_option
def config(
    knobs: tuple[str, ...],
    policy_files: tuple[str, ...],
    subsystem: str,
    verbose: bool,
    dump: bool,
    allow_commands: bool,
    as_json: bool,
) -> ExitStatus:
    """Print the values of knobs, with their macros expanded.

    The exit status is 1 if a knob is not defined.
    """
    from policies.loading import read_config

    if not (knobs or dump):
        raise click.UsageError("Name a knob, or give -dump.")
    settings = read_config(*policy_files, subsystem=subsystem, allow_commands=allow_commands)
    warn_of(settings.warnings)
    rows = [_row(settings, name) for name in (_names_like(settings, knobs) if dump else knobs)]
    missing = [] if dump else [row for row in rows if row["value"] is None]
    if as_json:
        emit_json(rows)
    else:
        for row in rows:
            if row not in missing:
                say(*_lines(row, named=verbose or dump, verbose=verbose))
    for row in missing:
        warn(f"Not defined: {row['name']}")
    return ExitStatus.FAILED if missing else ExitStatus.DONE


def _names_like(settings: Config, parts: tuple[str, ...]) -> list[str]:
    names = {name.upper(): name for name in settings.names()}
    return [names[key] for key in sorted(names) if not parts or any(part.upper() in key for part in parts)]


def _row(settings: Config, name: str) -> dict[str, str | None]:
    definition = settings.definition(name)
    return {
        "name": name,
        "value": settings.lookup(name),
        "defined_at": str(definition.location) if definition else None,
        "raw": f"{definition.name} = {definition.text}" if definition else None,
    }


def _lines(row: dict[str, str | None], *, named: bool, verbose: bool) -> list[str]:
    value = row["value"] or ""
    lines = [f"{row['name']} = {value}" if named else value]
    return [*lines, f" # at: {row['defined_at']}", f" # raw: {row['raw']}"] if verbose else lines
