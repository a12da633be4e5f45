"""Looks up and expands the commands of a submit file for one job at a time."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import TypeVar

import attrs

from classads.errors import InputError
from classads.nodes import Expr
from policies.knob_types import BOOLEAN, EXPRESSION, KnobType, integer
from policies.knobs import located
from policies.language.lines import Location
from policies.language.macros import Definition, Macros
from policies.language.values import BadValue, quoted

T = TypeVar("T")

JobAttributes = dict[str, object]

NODE_MARK = "#pArAlLeLnOdE#"
"""What `$(Node)` stands for until the nodes are numbered, as in HTCondor."""

MAX_MADE = 2**27

INTEGER = integer(-(2**31), 2**31 - 1)

_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{0,15})?|\.[0-9]{1,15})\s*(?:([kmgt])b?)?", re.IGNORECASE)
_NUMBER_AND_WORD = re.compile(r"[0-9.]+\s*[a-z]+", re.IGNORECASE)


def size_in(unit: str) -> KnobType[int | Expr]:
    """Return a parser for a size such as `1.5 GB`, rounded up to `unit` ("k" or "m"). It accepts an
    expression too.
    """

    def parse(text: str) -> int | Expr:
        if match := _SIZE.fullmatch(text):
            steps = "kmgt".index((match[2] or unit).lower()) - "kmgt".index(unit)
            return math.ceil(Fraction(match[1]) * Fraction(1024) ** steps)
        if _NUMBER_AND_WORD.fullmatch(text):
            raise BadValue(f"{quoted(text)} is not a size", "use K, M, G or T, with or without a B")
        return EXPRESSION.parse(text)

    return KnobType("size", parse)


@attrs.define
class SubmitMacros(Macros):
    """Macros that record which names were looked up, so that unused commands can be reported."""

    used: set[str] = attrs.Factory(set)
    _latest: dict[str, str] = attrs.field(factory=dict, init=False)
    _made: int = attrs.field(default=0, init=False)

    def command_text(self, definition: Definition) -> str:
        """Expand a command, and enforce the limit on expanded text.

        Text that is the same as for the previous job is shared, and does not count toward the limit.
        """
        text = self.expand(definition.text, definition.location).strip()
        if text != self._latest.get(definition.name):
            self._latest[definition.name] = text
            self._made += len(text)
        if self._made > MAX_MADE:
            raise definition.location.error(
                f"the jobs' commands expand to more than {MAX_MADE:,} characters", "submit them in parts"
            )
        return text

    def find(self, name: str) -> Definition | None:
        key = name.lower()
        self.used.add(key)
        return self.definitions.get(key)


class SubmitCommands:
    """The commands in force at one `queue` statement.

    Methods take all the `names` of a command, the usual one first. A command with an empty value counts
    as not set.
    """

    def __init__(self, macros: SubmitMacros, queued_at: Location) -> None:
        self._macros = macros
        self._queued_at = queued_at
        self._variables: Mapping[str, str] = {}
        self._texts: dict[str, str | None] = {}
        self.varying: dict[str, str | None] = {}
        """What was read that may differ from one job to the next."""
        self.warnings: dict[str, None] = {}

    def advance(self, variables: Mapping[str, str]) -> None:
        """Move to the next job, which has these values of `Process`, `Item` and the other queue variables."""
        self._variables = {name.lower(): text for name, text in variables.items()}
        self._texts.clear()
        for name, text in variables.items():
            self._macros.definitions[name.lower()] = Definition(name, text, self._queued_at)

    def text(self, *names: str) -> str | None:
        return next(filter(None, map(self._text, names)), None)

    def value(self, kind: KnobType[T], *names: str) -> T | None:
        text = self.text(*names)
        if text is None:
            return None
        try:
            return kind.parse(text)
        except BadValue as problem:
            raise located(problem, self._definition(names), text) from None

    def flag(self, *names: str, default: bool = False) -> bool:
        value = self.value(BOOLEAN, *names)
        return default if value is None else value

    def with_prefix(self, prefix: str) -> Iterator[str]:
        """Yield what follows `prefix` in each command name that starts with it, in its original letter
        case.
        """
        for key, definition in self._macros.definitions.items():
            if key.startswith(prefix):
                yield definition.name[len(prefix) :]

    def error(self, cause: str, fix: str | None, *names: str) -> InputError:
        """Return an error located at the named command or, if that is not set, at the `queue` statement."""
        return self._definition(names).location.error(cause, fix)

    def warn(self, message: str, *names: str) -> None:
        self.warnings[f"{self._definition(names).location}: {message}"] = None

    def _definition(self, names: tuple[str, ...]) -> Definition:
        name = next(filter(self._text, names), "")
        return self._macros.find(name) or Definition(name, "", self._queued_at)

    def _text(self, name: str) -> str | None:
        key = name.lower()
        definition = self._macros.find(key)
        if definition is None:
            return None
        if "$" not in definition.text and key not in self._variables:
            return definition.text.strip() or None
        if key not in self._texts:
            self._texts[key] = self._macros.command_text(definition) or None
        self.varying[key] = self._texts[key]
        return self._texts[key]
