"""Prints the reference page of the commands, from their declarations."""

import inspect

import click

from negotiator.cli.main import COMMANDS, load_command

_INTRODUCTION = """\
# Commands

<!-- Generated: python -m negotiator.cli.reference > docs/reference/commands.md -->

This page lists every command with its options. For example, `negotiator q --json` prints the queue as JSON.

Options take one dash or two, in any case, and can be shortened while they stay unambiguous: `--constraint`,
`-constraint` and `-const` are one option. A file named `-` is standard input. With `--json`, an empty result
is `[]`. Control characters in users' text are spelled out, except in whole ads that go to a file or a pipe.

| Exit status | Meaning |
|---|---|
| 0 | Done, even with jobs left idle or with a warning |
| 1 | Refused or failed |
| 2 | Bad usage or bad input |
| 3 | `submit --wait`: a job never started in time |
| 4 | `submit --wait`: a job was evicted and did not finish in time |
| 130 | Interrupted |

For completion, put one of these in your shell's start-up file:

```sh
eval "$(_NEGOTIATOR_COMPLETE=bash_source negotiator)"   # bash
eval "$(_NEGOTIATOR_COMPLETE=zsh_source negotiator)"    # zsh
_NEGOTIATOR_COMPLETE=fish_source negotiator | source    # fish
```
"""


def reference() -> str:
    parts = [_INTRODUCTION]
    for heading, names in COMMANDS.items():
        parts += [f"## {heading}\n", *map(_section, names)]
    return "\n".join(parts)


def _section(name: str) -> str:
    command = load_command(name)
    usage = " ".join(command.collect_usage_pieces(click.Context(command)))
    text = inspect.cleandoc(command.help or "").replace("\b\n", "")
    lines = [f"### {name}", "", f"`negotiator {name} {usage}`", "", text, ""]
    if options := [param for param in command.params if isinstance(param, click.Option) and not param.hidden]:
        lines += ["| Option | Meaning |", "|---|---|", *map(_option_row, options), ""]
    return "\n".join([*lines, "```sh", *command.examples, "```", ""])


def _option_row(option: click.Option) -> str:
    value = "" if option.is_flag else f" {option.metavar or option.type.name.upper()}"
    cells = (f"`{', '.join(option.opts)}{value}`", option.help or "")
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(reference(), end="")
