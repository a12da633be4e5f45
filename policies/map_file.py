"""HTCondor's map files, which turn one name into another. Each line is `METHOD KEY RESULT`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from classads.errors import InputError
from classads.files import read_text
from classads.limits import Budget
from classads.patterns import Pattern, compile_pattern
from classads.values import from_bytes, to_bytes
from policies.local_files import EXCLUDED

_QUOTED = r'"(?P<quoted>(?:\\.|[^"\\])*)"?'
_FIELD = re.compile(rf"\s*(?:{_QUOTED}|(?P<plain>\S*))")
_KEY = re.compile(rf"\s*(?:/(?P<pattern>(?:\\.|[^/\\])*)/?(?P<options>[iU]*)|{_QUOTED}|(?P<plain>\S*))")


class _Rule(NamedTuple):
    pattern: Pattern
    result: str


class MapFile:
    """The rules of a map, in order. The first that fits a name decides.

    With `literal_keys`, only a key between slashes is a regular expression; without it, every key is.
    With `prefixes` as well, a key fits every name that starts with it. Bad input raises `InputError`.
    """

    def __init__(self, *, literal_keys: bool = False, prefixes: bool = False) -> None:
        self._literal_keys = literal_keys
        self._prefixes = prefixes
        self._rules: dict[str, list[_Rule | dict[str, str]]] = {}  # neighbouring literal keys share a dict

    def read(self, path: str) -> MapFile:
        """Add the rules of a file, and of the files and folders that it names after `@include`."""
        return self.parse(read_text(path), path, may_include=True)

    def parse(self, text: str, file: str, *, may_include: bool = False) -> MapFile:
        """Add the rules of a text. `file` names it in errors."""
        for number, line in enumerate(text.splitlines(), 1):
            method, rest = _field(line)
            if method == "@include" and may_include:
                for path in _files_at(os.path.join(os.path.dirname(file), _field(rest)[0])):
                    self.parse(read_text(path), path)
            elif method and not method.startswith("#") and not self._add(method, rest):
                raise InputError(
                    "this line of the map cannot be used",
                    file=file,
                    line=number,
                    fix="write a method, a valid key and a result; an included file cannot include another",
                )
        return self

    def canonical(self, method: str, name: str, budget: Budget | None = None) -> str | None:
        """Return what `name` maps to, or None. A costly pattern raises `Abandoned`."""
        for rule in self._rules.get(method.lower(), ()):
            if isinstance(rule, _Rule):
                for found in rule.pattern.matches(to_bytes(name), budget or Budget(), every=False):
                    return _filled(rule.result, [from_bytes(group) for group in found.groups])
                continue
            key = min(filter(name.startswith, rule), default="") if self._prefixes else name
            if key in rule:
                return _filled(rule[key], [key])
        return None

    def _add(self, method: str, rest: str) -> bool:
        slashes = self._literal_keys and not self._prefixes
        found = next((_KEY if slashes else _FIELD).finditer(rest))
        key, result = _text(found), _field(rest[found.end() :])[0]
        if not (key and result):
            return False
        rules = self._rules.setdefault(method.lower(), [])
        options = found.groupdict().get("options")
        if options is not None or not self._literal_keys:
            pattern = compile_pattern("(?U)" * ("U" in (options or "")) + key, options or "")
            if pattern:
                rules.append(_Rule(pattern, result))
            return pattern is not None
        if rules and isinstance(rules[-1], dict):
            rules[-1].setdefault(key, result)
        else:
            rules.append({key: result})
        return True


def text_with_includes(path: str) -> str:
    """Return a map file's text, with the text of the files that it includes in place of each `@include`."""
    lines: list[str] = []
    for line in read_text(path).splitlines():
        method, rest = _field(line)
        included = _files_at(os.path.join(os.path.dirname(path), _field(rest)[0]))
        lines += map(read_text, included) if method == "@include" else [line]
    return "\n".join(lines)


def _field(text: str) -> tuple[str, str]:
    """Return the first field of a text, and the rest."""
    found = next(_FIELD.finditer(text))
    return _text(found), text[found.end() :]


def _text(found: re.Match[str]) -> str:
    if found["plain"] is not None:
        return found["plain"]
    end, text = ('"', found["quoted"]) if found["quoted"] is not None else ("/", found["pattern"])
    return re.sub(r"\\(.)", lambda escape: escape[1] if escape[1] in (end, "\\") else escape[0], text)


def _filled(result: str, groups: list[str]) -> str:
    def group(escape: re.Match[str]) -> str:
        return groups[int(escape[1])] if escape[1] and int(escape[1]) < len(groups) else escape[0]

    return re.sub(r"\\(?:([0-9])|.)", group, result)


def _files_at(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    for name in sorted(os.listdir(path)):
        if not re.search(EXCLUDED.default, name) and os.path.isfile(os.path.join(path, name)):
            yield os.path.join(path, name)
