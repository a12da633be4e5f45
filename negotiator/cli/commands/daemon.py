"""`negotiator daemon`."""

from __future__ import annotations

import logging
import os
import sys
from typing import TYPE_CHECKING

import click

from negotiator.cli.options.common import (
    admission_option,
    allow_commands_option,
    policy_option,
    pool_option,
    state_option,
    stock_option,
)
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import visible

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    from policies import Policy

_MAX_PORT = 65535


class _LogFormat(logging.Formatter):
    """Further lines of an entry are indented, so that users' text cannot pass for another entry."""

    def format(self, record: logging.LogRecord) -> str:
        return visible(super().format(record)).replace("\n", "\n    ")


def _start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormat("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])


def _address(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > _MAX_PORT:
        raise click.BadParameter("write a port, such as 9640, or HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def _send_errors_to(path: str) -> None:
    """All of them, a refusal to start included: condor_master discards what its daemons print."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    os.dup2(descriptor, sys.stderr.fileno())
    os.close(descriptor)


def _without_root(
    load_policy: Callable[[], Policy], state: Path, listen: tuple[str, int] | None
) -> Callable[[], Policy]:
    """Drop root, as the policy says. Return a loader that does not read that first policy a second time."""
    from negotiator.pools.htcondor.master import inheritance
    from negotiator.pools.htcondor.service.privileges import drop_root

    inheritance()  # takes condor_master's keys out of the environment before the configuration runs a command
    loaded = [load_policy()]
    drop_root(loaded[0], state, [listen[1]] if listen else [])
    return lambda: loaded.pop() if loaded else load_policy()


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
@pool_option
@click.option("--shadow", is_flag=True, help="With --pool: deliver nothing, and compare with its negotiator.")
@click.option(
    "--log", "log_file", metavar="FILE", type=click.Path(dir_okay=False), help="Append the log to this file."
)
@admission_option
@stock_option
@allow_commands_option
def daemon(
    policy_files: tuple[str, ...],
    state: str | None,
    slots_file: str | None,
    listen: tuple[str, int] | None,
    pool: str | None,
    shadow: bool,
    log_file: str | None,
    admission: str | None,
    stock: bool,
    allow_commands: bool,
) -> None:
    """Negotiate, and run jobs on this machine, until stopped.

    It needs no configuration. SIGHUP reloads the policy. SIGTERM puts running jobs back in the queue.
    With --pool it runs no jobs, and takes the place of that pool's condor_negotiator.
    """
    from pathlib import Path

    import policies
    from negotiator.api.address import state_directory
    from negotiator.daemon.main import run
    from negotiator.daemon.service import Options
    from negotiator.pools.factory import PoolChoice
    from negotiator.pools.htcondor.cedar.secret_files import as_root
    from negotiator.pools.htcondor.settings import for_real_pool
    from negotiator.pools.protocol import PoolError
    from negotiator.store.opening import StoreError
    from policies.support import Scope, policy_warnings

    if shadow and not pool:
        raise click.UsageError("--shadow needs --pool.")
    if pool and slots_file:
        raise click.UsageError("Choose one of --pool and --slots.")
    if log_file:
        _send_errors_to(log_file)
    _start_log()
    directory = Path(state_directory(state))

    def load_policy() -> Policy:
        with as_root():
            policy = policies.load(*policy_files, allow_commands=allow_commands)
        for warning in policy_warnings(policy, Scope.REAL_POOL if pool else Scope.OWN_SLOTS):
            logging.getLogger(__name__).warning("%s", warning)
        if admission:
            policy = policy.overridden({"NEGOTIATOR_ADMISSION": admission})
        return policy.stock() if stock else for_real_pool(policy) if pool else policy

    choice = PoolChoice(pool, shadow, own_slots=slots_file is None)
    try:
        loader = _without_root(load_policy, directory, listen) if pool else load_policy
        run(Options(directory, loader, policy_files, slots_file, choice, listen))
    except (StoreError, PoolError) as error:
        raise click.ClickException(str(error)) from None
