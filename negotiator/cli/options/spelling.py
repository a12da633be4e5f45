"""Lets commands take options as HTCondor's tools do: with one dash or two, in any case, and shortened."""

import re
from collections import deque
from collections.abc import Callable

import click

_OPTION = re.compile(r"--?(?P<name>[A-Za-z][\w-]*)(?::(?P<modifiers>[^=\s]*))?(?:=(?P<value>.*))?", re.DOTALL)


class WordsOption(click.Option):
    """An option like `-af:jh Owner Cmd`. Its values are `:jh`, then every word up to the next option."""


class ColonOption(click.Option):
    """An option like `-wide:100`. Its value follows a colon, and is `flag_value` without one."""


class CondorSpelling(click.Command):
    """Rewrites a command line into click's spelling before click reads it."""

    examples: tuple[str, ...] = ()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            args = self._respelled(ctx, deque(args))
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for example in self.examples:
                formatter.write(f"  {example}\n")

    def _respelled(self, ctx: click.Context, words: deque[str]) -> list[str]:
        options: list[str] = []
        operands: list[str] = []
        while words:
            word = words.popleft()
            if word == "--":
                break
            if (spelled := _OPTION.fullmatch(word)) and (option := self._option_for(ctx, spelled)):
                options += _with_values(option, spelled, words)
            else:
                operands.append(word)
        return [*options, "--", *operands, *words]

    def _option_for(self, ctx: click.Context, spelled: re.Match[str]) -> click.Option | None:
        known = {
            flag.lstrip("-"): param
            for param in self.get_params(ctx)
            if isinstance(param, click.Option)
            for flag in param.opts
        }
        name = spelled["name"].lower()
        meant = {known[name]} if name in known else {known[flag] for flag in known if flag.startswith(name)}
        if not meant:
            if self.ignore_unknown_options and not spelled[0].startswith("--"):
                return None
            from classads.spelling import nearest

            flag = nearest(name, known, loosely=True)
            near = [known[flag].opts[0]] if flag else []
            raise click.NoSuchOption(spelled[0], possibilities=near, ctx=ctx)
        if len(meant) > 1:
            ctx.fail(f"{spelled[0]} could be {' or '.join(sorted(option.opts[0] for option in meant))}.")
        return meant.pop()


def _with_values(option: click.Option, spelled: re.Match[str], words: deque[str]) -> list[str]:
    """Take an option's values off the front of `words`, and return them in click's spelling."""
    flag = option.opts[0]
    values = [] if spelled["value"] is None else [spelled["value"]]
    if isinstance(option, WordsOption):
        while words and words[0] != "--" and not _OPTION.fullmatch(words[0]):
            values.append(words.popleft())
        return [f"{flag}={value}" for value in (f":{spelled['modifiers'] or ''}", *values)]
    if isinstance(option, ColonOption):
        return [f"{flag}={spelled['modifiers'] or spelled['value'] or option.flag_value}"]
    if spelled["modifiers"] is not None:
        raise click.UsageError(f"{flag} takes nothing after a colon.")
    if option.is_flag or option.count:
        return [f"{flag}={values[0]}" if values else flag]
    while words and len(values) < option.nargs:
        values.append(words.popleft())
    if len(values) < option.nargs:
        raise click.UsageError(f"{flag} needs {option.metavar or 'a value'}.")
    return [flag, *values]


def command(*examples: str) -> Callable[[Callable[..., int | None]], CondorSpelling]:
    """Make a function a command. Its docstring is the help, and what it returns is the exit status."""

    def decorate(function: Callable[..., int | None]) -> CondorSpelling:
        made = click.command(cls=CondorSpelling)(function)
        made.examples = examples
        return made

    return decorate
