"""`if`, `elif`, `else` and `endif`."""

from __future__ import annotations

import operator
import re

import attrs

from policies.language import templates
from policies.language.lines import Line, Location
from policies.language.macros import Macros
from policies.language.values import quoted

HTCONDOR_VERSION = (25, 14, 1)

_KEYWORD = re.compile(r":?(if|elif|else|endif)(?:\s+(.*))?", re.IGNORECASE)
_WORDS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False, "": False}
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?")
_VERSION = re.compile(r"version\s*([<>=!]=|[<>=]|)\s*v?([0-9]{1,9}\.[0-9]{1,9}(?:\.[0-9]{1,9})?)")
_DEFINED = re.compile(r"defined(?:\s+(?:use\s+(\w+)(?::(\w*))?|([\w./]+)))?")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}


@attrs.define
class _Block:
    """One open `if` block. `active`: the current branch is being read. `settled`: no later branch may be."""

    opened_at: Location
    active: bool = False
    settled: bool = False
    in_else: bool = False


class Conditions:
    """The `if` blocks that are open in one file."""

    def __init__(self, macros: Macros) -> None:
        self._macros = macros
        self._blocks: list[_Block] = []

    @property
    def active(self) -> bool:
        return not self._blocks or self._blocks[-1].active

    def take(self, line: Line) -> bool:
        """If the line is `if`, `elif`, `else` or `endif`, apply it and return True."""
        match = _KEYWORD.fullmatch(line.text.strip())
        if match is None:
            return False
        keyword = match[1].lower()
        if keyword == "if":
            self._blocks.append(_Block(line.location, settled=not self.active))
        if not self._blocks:
            raise line.location.error(f"{keyword} has no matching if", "remove it, or add the if")
        if keyword == "endif":
            self._blocks.pop()
            return True
        block = self._blocks[-1]
        if block.in_else:
            raise line.location.error(f"{keyword} comes after else", "make else the last branch")
        block.in_else = keyword == "else"
        block.active = not block.settled and (block.in_else or self._holds(match[2], line.location))
        block.settled |= block.active
        return True

    def finish(self) -> None:
        if self._blocks:
            raise self._blocks[-1].opened_at.error("this if is never closed", "add endif")

    def _holds(self, condition: str | None, location: Location) -> bool:
        if condition is None:
            raise location.error("the condition is missing", "write one after the keyword")
        text = self._macros.expand(condition, location).strip()
        verdict = self._test(text.removeprefix("!").strip().lower())
        if verdict is None:
            raise location.error(
                f"{quoted(text)} is not a condition",
                "use a boolean, a number, 'defined NAME' or 'version >= 9.0'; "
                "put an expression in a macro and write 'if $INT(NAME)'",
            )
        return verdict != text.startswith("!")

    def _test(self, text: str) -> bool | None:
        if text in _WORDS:
            return _WORDS[text]
        if _NUMBER.fullmatch(text):
            return float(text) != 0
        if version := _VERSION.fullmatch(text):
            wanted = tuple(map(int, version[2].split(".")))
            return bool(_COMPARISONS.get(version[1], operator.eq)(HTCONDOR_VERSION[: len(wanted)], wanted))
        if defined := _DEFINED.fullmatch(text):
            category, template, name = defined.groups()
            if category:
                return templates.exists(category, template)
            return bool(name and (self._macros.raw(name) or name in _WORDS or _NUMBER.fullmatch(name)))
        return None
