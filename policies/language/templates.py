"""The templates behind `use CATEGORY : Name(arguments)`.

`library/Name.conf` is `POLICY : Name`. HTCondor's own templates are the `[Name]` sections of
`library/htcondor/category.conf`.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs

from classads.spelling import nearest
from policies.language.lines import Line, Location, logical_lines
from policies.language.values import quoted

LIBRARY = Path(__file__).parent.parent / "library"

_SECTION = re.compile(r"^\[(\w+)\]$", re.MULTILINE)
_NAME = re.compile(r"[\s,]*([^\s,(]+)\s*")
_PARAMETER = re.compile(r"\$\(([0-9]+)([?#+]?)(?::((?>\([^)]*\)|[^)])*+))?\)")


@attrs.frozen
class UseTemplate:
    name: str
    text: str


@functools.cache
def catalog() -> dict[str, dict[str, UseTemplate]]:
    """Templates by category and name, both in lower case."""
    found: dict[str, dict[str, UseTemplate]] = {}
    for path in sorted(LIBRARY.glob("htcondor/*.conf")):
        _, *sections = _SECTION.split(path.read_text(encoding="utf-8"))
        templates = map(UseTemplate, sections[::2], sections[1::2])
        found[path.stem] = {template.name.lower(): template for template in templates}
    for path in sorted(LIBRARY.glob("*.conf")):
        found["policy"][path.stem.lower()] = UseTemplate(path.stem, path.read_text(encoding="utf-8"))
    return found


def exists(category: str, name: str | None) -> bool:
    templates = catalog().get(category.lower())
    return templates is not None and (not name or name.lower() in templates)


def instantiate(category: str, calls: str, location: Location) -> Iterator[Iterator[Line]]:
    """The statements of each template that a `use` line names."""
    templates = catalog().get(category.lower())
    if templates is None:
        raise location.error(
            f"{quoted(category)} is not a category of templates", _advice(category, map(str.upper, catalog()))
        )
    for name, arguments in _calls(calls, location):
        template = templates.get(name.lower())
        if template is None:
            known = (template.name for template in templates.values())
            raise location.error(f"{category.upper()} has no template {quoted(name)}", _advice(name, known))
        place = attrs.evolve(location, template=location.template or f"{category.upper()}:{template.name}")
        yield _statements(template, arguments, place)


def _statements(template: UseTemplate, arguments: str, place: Location) -> Iterator[Line]:
    for line in logical_lines(template.text, template.name):
        yield Line(_with_arguments(line.text, arguments).strip(), place)


def _calls(text: str, location: Location) -> Iterator[tuple[str, str]]:
    position = 0
    while name := _NAME.match(text, position):
        start = position = name.end()
        if text.startswith("(", start):
            position = _after_parentheses(text, start, location)
        yield name[1], text[start:position][1:-1]
    if text[position:].strip(", \t"):
        raise location.error("a template's name is missing", "write use CATEGORY : Name(arguments)")


def _after_parentheses(text: str, start: int, location: Location) -> int:
    depth = 0
    for position in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[position], 0)
        if depth == 0:
            return position + 1
    raise location.error("the template's arguments are never closed", "add )")


def _with_arguments(text: str, arguments: str) -> str:
    """Fill in `$(1)`, `$(1:default)`, `$(1?)` (if given), `$(1+)` (it and the rest), `$(0)` and `$(0#)`."""
    given = [argument for argument in arguments.split(",") if argument.strip()]

    def value(match: re.Match[str]) -> str:
        index, suffix = int(match[1]), match[2]
        if index == 0:
            chosen = str(len(given)) if suffix == "#" else arguments
        else:
            chosen = ",".join(given[index - 1 : None if suffix in ("+", "#") else index])
        if suffix == "?":
            return "1" if chosen.strip() else "0"
        return chosen.strip() or _with_arguments(match[3] or "", arguments)

    return _PARAMETER.sub(value, text)


def _advice(name: str, known: Iterable[str]) -> str:
    choices = sorted(set(known))
    if meant := nearest(name, choices, loosely=True):
        return f"did you mean {meant}?"
    return "choose one of " + ", ".join(choices)
