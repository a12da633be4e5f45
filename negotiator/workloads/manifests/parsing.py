"""YAML or JSON text as trees that remember their lines.

The trees are built from the parser's events, so no tag constructs anything and limits apply while reading.
Scalars stay text: what a field means depends on the field, not on how YAML would guess its type.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

import yaml
from attrs import define

from classads.errors import InputError
from classads.garbage import without_collection

MAX_DEPTH = 64
MAX_VALUES = 6_000_000  # a running pod has 300 to 600
MAX_ALIASED = 500_000  # values, and characters in tens, that aliases may add to a file

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_OPENING = re.compile(r'\s*+\[?\s*+\{\s*+"')
_NEXT_JSON_OBJECT = re.compile(r"(?<=\})(\s*\n)(?=\{)")
_JSON_ESCAPE = re.compile(r"\\\\|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})")


@define(eq=False)
class LocatedValue:
    """A scalar, list or mapping, and the line that it is on.

    `size` and `height` measure the tree below it, with aliases expanded. `Field` sets the two flags.
    """

    content: str | list[LocatedValue] | dict[str, LocatedValue] | None
    line: int
    size: int = 1
    height: int = 1
    is_read: bool = False
    is_ignored: bool = False  # nothing below it needs a warning


def documents(text: str, file: str) -> list[LocatedValue]:
    text = _as_yaml(text) if _JSON_OPENING.match(text) else text
    try:
        with without_collection():
            return _DocumentBuilder(yaml.parse(text.encode(errors="surrogateescape"), _LOADER)).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except yaml.reader.ReaderError as error:
        line = text.encode(errors="surrogateescape").count(b"\n", 0, error.position) + 1
        raise InputError(f"not YAML: {error.reason}", file=file, line=line, fix="save it as UTF-8") from None
    except InputError as error:
        error.file = file
        raise


def _as_yaml(text: str) -> str:
    """Rewrite the two things in JSON that a YAML parser rejects: consecutive objects, and surrogate pairs."""

    def whole_character(escape: re.Match[str]) -> str:
        return escape[0] if len(escape[0]) == 2 else str(json.loads(f'"{escape[0]}"'))

    return _NEXT_JSON_OBJECT.sub(r"\1--- ", _JSON_ESCAPE.sub(whole_character, text))


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> InputError:
    line, column = (error.problem_mark.line, error.problem_mark.column) if error.problem_mark else (0, 0)
    source_line = "".join(text.split("\n")[line : line + 1])
    return InputError(
        f"not YAML: {error.problem} {error.context or ''}".strip(),
        file=file,
        line=line + 1,
        column=column + 1,
        source_line=source_line,
        fix="indent with spaces, not tabs"
        if "\t" in source_line
        else "check indentation, quotes and brackets",
    )


class _DocumentBuilder:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str, LocatedValue] = {}
        self._count = self._aliased = 0

    def documents(self) -> list[LocatedValue]:
        return [self._value(event, 1) for event in self._events if isinstance(event, yaml.NodeEvent)]

    def _value(self, event: yaml.NodeEvent, depth: int) -> LocatedValue:
        line = event.start_mark.line + 1 if event.start_mark else 1
        self._count += 1
        if self._count > MAX_VALUES:
            raise InputError(f"it has more than {MAX_VALUES:,} values", line=line, fix="split the file")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", line, depth)
        _check_depth(depth, line)
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise InputError("a text has a NUL character in it", line=line)
            is_null = not event.style and event.value in _NULLS
            value = LocatedValue(None if is_null else event.value, line, 1 + len(event.value) // 10)
        else:
            parts = list(self._parts(depth + 1))
            value = LocatedValue(
                parts if isinstance(event, yaml.SequenceStartEvent) else _mapping(parts),
                line,
                size=1 + sum(part.size for part in parts),
                height=1 + max((part.height for part in parts), default=0),
            )
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _parts(self, depth: int) -> Iterator[LocatedValue]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield self._value(event, depth)

    def _alias(self, name: str, line: int, depth: int) -> LocatedValue:
        value = self._anchors.get(name)
        if value is None:
            raise InputError(f"the alias *{name[:80]} has no anchor above it", line=line)
        _check_depth(depth + value.height - 1, line)
        self._aliased += value.size
        if self._aliased > MAX_ALIASED:
            raise InputError(
                f"its aliases stand for more than {MAX_ALIASED:,} values", line=line, fix="use fewer aliases"
            )
        return LocatedValue(value.content, line, value.size, value.height)


def _check_depth(depth: int, line: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"it is nested more than {MAX_DEPTH} levels deep", line=line)


def _mapping(parts: list[LocatedValue]) -> dict[str, LocatedValue]:
    own: dict[str, LocatedValue] = {}
    merged: dict[str, LocatedValue] = {}
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        if not isinstance(key.content, str):
            raise InputError(
                "a key must be text", line=key.line, fix="if this is a template, render it first"
            )
        if key.content in own:
            raise InputError(
                f"{key.content[:80]!r} is given twice",
                line=key.line,
                fix="remove one, or put --- between two objects",
            )
        if key.content == "<<":
            merged = _merged(value) | merged
        else:
            value.line = key.line
            own[key.content] = value
    return merged | own


def _merged(value: LocatedValue) -> dict[str, LocatedValue]:
    merged: dict[str, LocatedValue] = {}
    for source in value.content if isinstance(value.content, list) else [value]:
        if not isinstance(source.content, dict):
            raise InputError("<< takes a mapping, or a list of them", line=value.line)
        merged = source.content | merged
    return merged
