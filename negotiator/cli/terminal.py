"""Prints to the terminal, escaping control characters so that users' text cannot control it."""

import os
import re
import sys
from collections.abc import Iterable

from classads.values import from_bytes, to_bytes
from negotiator.api.messages import json_text
from negotiator.cli.fitting import TableLine, coloured, fitted

# Control characters, bytes that are not UTF-8, and the marks that turn the direction of a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Escape the characters that a terminal would obey or cannot show. Tabs and newlines stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1].replace("\\udc", "\\x"), text)


def one_line(text: str) -> str:
    """Escape a text, tabs and newlines included, so that it fits one cell of a table."""
    return text if text.isprintable() else visible(text).replace("\n", "\\n").replace("\t", "\\t")


def say(*lines: str) -> None:
    """Print lines that are meant for people. On a terminal, tables get colour unless NO_COLOR is set."""
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        shown = (coloured(line) if isinstance(line, TableLine) else visible(line) for line in lines)
        print(*(f"{line}\n" for line in shown), sep="", end="", flush=True)
    else:
        emit("".join(f"{visible(line)}\n" for line in lines))


def say_table(lines: Iterable[str], *, width: int | None) -> None:
    """Each line is cut to `width`, and 0 cuts nothing. Without a width, tables are fitted to a terminal."""
    if width is None and sys.stdout.isatty():
        lines = fitted(lines, os.get_terminal_size(sys.stdout.fileno()).columns or sys.maxsize)
    say(*(line[:width] if width else line for line in lines))


def emit(data: str) -> None:
    """Print output that a program may read: unchanged into a file or pipe, and escaped on a terminal."""
    sys.stdout.write(visible(data) if sys.stdout.isatty() else from_bytes(to_bytes(data)))
    sys.stdout.flush()


def emit_json(value: object) -> None:
    """Print JSON with each row of a list on a line of its own, for both `jq` and `grep`."""
    emit(_laid_out(value, "") + "\n")


def warn(message: str) -> None:
    print(visible(message), file=sys.stderr)


def warn_of(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(f"warning: {warning}")


def _laid_out(value: object, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + json_text(row) for row in value) + f"\n{indent}]"
    if isinstance(value, dict) and value and not indent:
        members = (f"{inner}{json_text(name)}: {_laid_out(part, inner)}" for name, part in value.items())
        return "{\n" + ",\n".join(members) + "\n}"
    return json_text(value)
