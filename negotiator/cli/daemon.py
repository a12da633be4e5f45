"""`negotiator daemon`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from negotiator.cli.options import allow_commands_option, policy_option, state_option, stock_option
from negotiator.cli.spelling import command
from negotiator.cli.terminal import warn

if TYPE_CHECKING:
    from policies import Policy

_MAX_PORT = 65535


def _address(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > _MAX_PORT:
        raise click.BadParameter("write a port, such as 9640, or HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


@command(
    "negotiator daemon", "negotiator daemon --policy site.conf --state /var/lib/negotiator --listen 9640"
)
@policy_option
@state_option
@click.option(
    "--slots",
    "slots_file",
    metavar="FILE",
    type=click.Path(),
    help="Advertise these slot ads in place of this machine's. No process is started for their jobs.",
)
@click.option(
    "--listen",
    metavar="[HOST:]PORT",
    callback=_address,
    help="Also answer queries and /metrics on this TCP port, read-only. HOST defaults to 127.0.0.1.",
)
@stock_option
@allow_commands_option
def daemon(
    policy_files: tuple[str, ...],
    state: str | None,
    slots_file: str | None,
    listen: tuple[str, int] | None,
    stock: bool,
    allow_commands: bool,
) -> None:
    """Negotiate, and run jobs on this machine, until stopped.

    It needs no configuration. SIGHUP reloads the policy. SIGTERM puts running jobs back in the queue.
    """
    from pathlib import Path

    import policies
    from negotiator.api.address import state_directory
    from negotiator.daemon.main import run
    from negotiator.daemon.service import Options
    from negotiator.pools.protocol import PoolError
    from negotiator.store.opening import StoreError

    def load_policy() -> Policy:
        policy = policies.load(*policy_files, allow_commands=allow_commands)
        for warning in policy.warnings:
            warn(f"warning: {warning}")
        return policy.stock() if stock else policy

    try:
        run(Options(Path(state_directory(state)), load_policy, policy_files, slots_file, listen=listen))
    except (StoreError, PoolError) as error:
        raise click.ClickException(str(error)) from None
