"""`negotiator replay`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classads.errors import InputError
from negotiator.api.address import state_directory
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import (
    allow_commands_option,
    json_option,
    state_option,
    stock_option,
    wide_option,
)
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say_table, warn, warn_of

if TYPE_CHECKING:
    from policies.policy import Policy


@command(
    "negotiator replay --list",
    "negotiator replay 42 --compare longer-retirement.conf",
    "negotiator replay 42.cycle.gz --policy next.conf --json",
)
@click.argument("cycle", metavar="[NUMBER | FILE]", required=False)
@click.option("--list", "listing", is_flag=True, help="List the saved cycles.")
@click.option(
    "--policy",
    "policy_files",
    metavar="FILE",
    type=click.Path(),
    multiple=True,
    help="Decide by these files in place of the saved policy.",
)
@click.option(
    "--compare",
    "changes",
    metavar="FILE",
    type=click.Path(),
    multiple=True,
    help="Read this file on top of the policy.",
)
@stock_option
@allow_commands_option
@wide_option
@json_option
@state_option
def replay(
    cycle: str | None,
    listing: bool,
    policy_files: tuple[str, ...],
    changes: tuple[str, ...],
    stock: bool,
    allow_commands: bool,
    width: int | None,
    as_json: bool,
    state: str | None,
) -> ExitStatus:
    """Repeat a saved cycle, or try another policy on it.

    It shows which matches and evictions would change. The default is the latest saved cycle. The daemon
    need not be running, but only its user and root may read its cycles.
    """
    from negotiator.cli.views.replay import replay_json, replay_tables
    from negotiator.simulation import replay as replaying
    from negotiator.store.saved_cycles import read_cycle

    directory = Path(state_directory(state))
    if listing:
        _list(directory, as_json=as_json, width=width)
        return ExitStatus.DONE
    saved = read_cycle(_path(cycle, directory))
    policy = _policy(saved.policy, policy_files, changes, allow_commands)
    result = replaying.replay(saved, policy.stock() if stock else policy)
    if as_json:
        emit_json(replay_json(saved.summary, result))
    else:
        say_table(replay_tables(saved.summary, result), width=width)
    if (result.matches or result.evictions) and not (policy_files or changes or stock):
        warn("error: the cycle did not repeat: another release saved it, or it read an attribute kept secret")
        return ExitStatus.FAILED
    return ExitStatus.DONE


def _policy(saved: Policy, files: tuple[str, ...], changes: tuple[str, ...], allow_commands: bool) -> Policy:
    from policies.loading import load, load_on_top

    policy = load(*files, allow_commands=allow_commands) if files else saved
    if files:
        # These knobs were set by the daemon's machine and pool, so keep them when the files do not set them.
        inherited = {name: saved.lookup(name) or "" for name in ("NEGOTIATOR_CORRECTIONS", "UID_DOMAIN")}
        policy = policy.overridden(
            {name: text for name, text in inherited.items() if not policy.is_set(name)}
        )
    if changes:
        policy = load_on_top(policy, *changes, allow_commands=allow_commands)
    warn_of(warning for warning in policy.warnings if warning not in saved.warnings)
    return policy


def _numbers(state: Path) -> list[int]:
    from negotiator.store.saved_cycles import numbers_in

    try:
        return numbers_in(state)
    except PermissionError:
        raise click.ClickException("only root and the daemon's own user may read saved cycles") from None


def _path(cycle: str | None, state: Path) -> Path:
    from negotiator.store.saved_cycles import path_of

    if cycle and not cycle.isdecimal():
        if not Path(cycle).is_file():
            raise InputError("there is no such file", file=cycle, fix="give a saved cycle's number or file")
        return Path(cycle)
    numbers = _numbers(state)
    if not numbers:
        raise click.ClickException(f"no cycle is saved in {state}: the daemon saves those that have jobs")
    if cycle and cycle not in map(str, numbers):
        raise click.ClickException(f"cycle {cycle} is not saved: `negotiator replay --list` shows which are")
    return path_of(state, int(cycle or numbers[-1]))


def _list(state: Path, *, as_json: bool, width: int | None) -> None:
    from attrs import asdict

    from negotiator.cli.views.replay import listing_table
    from negotiator.store.saved_cycles import path_of, read_summary

    summaries = []
    for number in _numbers(state):
        try:
            with suppress(FileNotFoundError):  # The daemon may just have deleted it.
                summaries.append(read_summary(path_of(state, number)))
        except InputError as error:
            warn(f"warning: {error.file}: {error.cause}")
    if as_json:
        emit_json([asdict(each) | {"file": str(path_of(state, each.number))} for each in summaries])
    else:
        say_table(listing_table(summaries), width=width)
