"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable

import click

from negotiator.cli.options.spelling import ColonOption

CommandFunction = Callable[..., int | None]
Decorator = Callable[[CommandFunction], CommandFunction]

state_option = click.option(
    "--state",
    metavar="DIR",
    type=click.Path(file_okay=False),
    help="Where the daemon keeps its state. Default: $NEGOTIATOR_STATE, else your state directory.",
)
pool_option = click.option(
    "--pool", metavar="HOST", help="The collector of an HTCondor pool, as HOST or HOST:PORT."
)
policy_option = click.option(
    "--policy",
    "policy_files",
    metavar="FILE",
    type=click.Path(),
    multiple=True,
    help="An HTCondor configuration file. Each is read on top of those before it.",
)
allow_commands_option = click.option(
    "--allow-commands", is_flag=True, help="Run the commands that policy and submit files name."
)
stock_option = click.option(
    "--stock", is_flag=True, help="Decide exactly as condor_negotiator does, with no corrections."
)
admission_option = click.option(
    "--admission",
    type=click.Choice(["strict", "warn", "off"], case_sensitive=False),
    metavar="MODE",
    envvar="NEGOTIATOR_ADMISSION",
    help="strict refuses jobs that can never run, warn lets them in, and off does not check."
    " Default: $NEGOTIATOR_ADMISSION, else the policy's NEGOTIATOR_ADMISSION.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
now_option = click.option(
    "--now",
    metavar="EPOCH",
    type=click.IntRange(0, 2**62),
    help="The time, in seconds since 1970. Default: the present.",
)
targets_argument = click.argument("targets", metavar="[JOB | CLUSTER | USER]...", nargs=-1)
constraint_option = click.option(
    "--constraint",
    "constraints",
    metavar="EXPR",
    multiple=True,
    help="Only where this expression is true. Given again, all must be.",
)
limit_option = click.option("--limit", metavar="N", type=click.IntRange(min=0), help="At most this many.")
wide_option = click.option(
    "--wide",
    "width",
    cls=ColonOption,
    is_flag=False,
    flag_value=0,
    metavar="[:N]",
    type=click.IntRange(min=0),
    help="Do not shorten cells to fit the terminal. -wide:N cuts lines at N characters.",
)
long_option = click.option(
    "--long",
    "-l",
    "form",
    cls=ColonOption,
    is_flag=False,
    flag_value="long",
    metavar="[:FORMAT]",
    type=click.Choice(["long", "new", "json", "xml"], case_sensitive=False),
    help="Print whole ads, a line for each attribute. Also -long:new, -long:json and -long:xml.",
)


def option_group(name: str, build: Callable[..., object], *options: Decorator) -> Decorator:
    """Return a decorator that passes several options to a command as one argument, made by `build`."""

    def decorate(function: CommandFunction) -> CommandFunction:
        @functools.wraps(function)
        def with_group(**given: object) -> int | None:
            parts = {part: given.pop(part) for part in inspect.signature(build).parameters}
            return function(**given, **{name: build(**parts)})

        decorated: CommandFunction = with_group
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def all_of(*constraints: str | None) -> str | None:
    """Join constraints with `&&`. None if there are none."""
    given = [constraint for constraint in constraints if constraint is not None]
    if len(given) > 1:
        return " && ".join(f"({constraint})" for constraint in given)
    return given[0] if given else None
