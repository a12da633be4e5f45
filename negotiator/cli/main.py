"""The `negotiator` program: finds the command to run, and turns its errors into messages."""

import io
import os
import sys
from importlib import import_module

import click

from classads.errors import InputError
from negotiator.api.errors import DaemonError
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.spelling import CondorSpelling
from negotiator.cli.terminal import warn

# Each command is the function of the same name in `commands/NAME.py`.
COMMANDS = {
    "Jobs": (
        "submit",
        "wait",
        "rm",
        "hold",
        "release",
        "vacate",
        "edit",
        "prio",
        "scale",
        "update",
        "report",
    ),
    "Advice": ("admit", "why"),
    "Queries": ("q", "status", "userprio", "usage", "history", "matches", "evictions", "gangs", "site"),
    "The daemon": ("daemon", "reconfig", "reschedule", "shadow", "advertise", "backup", "restore", "demo"),
    "Files, with no daemon": (
        "match",
        "check",
        "preflight",
        "simulate",
        "tune",
        "replay",
        "config",
        "eval",
        "convert",
    ),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in COMMANDS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            from classads.spelling import nearest

            near = nearest(args[0].removeprefix("condor_"), names, loosely=True)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {near!r}?" if near else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, load_command(name).get_short_help_str(200)) for name in names])


def load_command(name: str) -> CondorSpelling:
    command: CondorSpelling = getattr(import_module(f"negotiator.cli.commands.{name}"), name)
    return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["--help", "-help", "-h"]})
@click.version_option(
    None, "--version", "-version", package_name="negotiator", message="%(prog)s %(version)s"
)
def program() -> None:
    """Match jobs to slots by an HTCondor policy, and say why.

    Options take one dash or two, and may be shortened: -long, --long, -l.

    \b
    To see it work:    negotiator demo
    Shell completion:  eval "$(_NEGOTIATOR_COMPLETE=bash_source negotiator)"
                       (or zsh_source, fish_source)
    """


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        status = program.main(arguments, prog_name="negotiator", standalone_mode=False)
    except click.UsageError as error:
        error.show()
        return ExitStatus.BAD_INPUT
    except click.Abort:
        return ExitStatus.INTERRUPTED
    except InputError as error:
        warn(f"error: {error}")
        return ExitStatus.BAD_INPUT
    except (click.ClickException, DaemonError, OSError) as error:
        warn(f"error: {error}")
        return ExitStatus.FAILED
    return status if isinstance(status, int) else ExitStatus.DONE


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Print the bytes of an ad unchanged, even where they are not UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # The error is already reported. Without this, Python would report it again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = status or ExitStatus.FAILED
    sys.exit(status)
