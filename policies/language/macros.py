"""The table of macros, and the expansion of `$(NAME)` and `$FUNCTION(...)`."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

import attrs

from policies.language.functions import FILE_FUNCTION, FUNCTIONS, call
from policies.language.lines import Location
from policies.language.values import BadValue

MAX_LENGTH = 1_000_000
MAX_DEPTH = 128
MAX_SUBSTITUTIONS = 50_000
_MAX_COPIED = 200 * MAX_LENGTH

BUILT_IN = Location("<default>")

# A default may hold only a few kinds of characters; with any other, the whole reference stays as text.
_NAME_AND_DEFAULT = r"(?P<name>[\w./]*+)(?::(?P<default>(?>[\w./$ ,\\:]|\([^)]{0,4096}+\))*+))?"
_REFERENCE = re.compile(
    r"\$\$\w*"  # $$ macros are expanded later, when the job is matched
    rf"|\$(?P<environment>ENV)?\({_NAME_AND_DEFAULT}\)"
    rf"|\$(?P<function>{'|'.join(FUNCTIONS)}|{FILE_FUNCTION})\((?P<arguments>[^)]{{0,65536}}+)\)",
    re.ASCII,
)
_DOLLAR = re.compile(r"\$\(DOLLAR\)", re.IGNORECASE)


@attrs.frozen
class Definition:
    """A macro's name and unexpanded text, and where the text was written."""

    name: str
    text: str
    location: Location


@attrs.define(slots=False)
class Macros:
    """Macros as one subsystem sees them. Keys of `definitions` and `defaults` are in lower case."""

    subsystem: str
    definitions: dict[str, Definition] = attrs.Factory(dict)
    defaults: Mapping[str, str] = attrs.Factory(dict)
    environment: Mapping[str, str] = attrs.Factory(dict)
    seed: str | None = None
    directory: str = ""
    variables_read: set[str] = attrs.Factory(set)

    @cached_property
    def rng(self) -> random.Random:
        return random.Random(self.seed)

    def find(self, name: str) -> Definition | None:
        for key in (f"{self.subsystem}.{name}".lower(), name.lower()):
            if key in self.definitions:
                return self.definitions[key]
            if key in self.defaults:
                return Definition(name, self.defaults[key], BUILT_IN)
        return None

    def raw(self, name: str) -> str:
        definition = self.find(name)
        return definition.text if definition else ""

    def define(self, name: str, text: str, location: Location) -> None:
        """Set a macro. References to itself are expanded now, all others when it is looked up."""
        key = name.lower()
        if "$" in text:
            text = self._with_former_value(text, {key, key.removeprefix(f"{self.subsystem.lower()}.")})
        if len(text) > MAX_LENGTH:
            raise location.error(f"{name} is longer than {MAX_LENGTH:,} characters", "shorten it")
        self.definitions[key] = Definition(name, text, location)

    def lookup(self, name: str) -> str | None:
        """Return a macro's expanded text, or None if it is unset or expands to nothing."""
        definition = self.find(name)
        return (self.expand(definition.text, definition.location) or None) if definition else None

    def expand(self, text: str, location: Location) -> str:
        if "$" not in text:
            return text
        try:
            return _DOLLAR.sub("$", Expansion(self).of_text(text))
        except BadValue as problem:
            raise location.error(problem.cause, problem.fix) from None

    def _with_former_value(self, text: str, own_names: set[str], depth: int = 0) -> str:
        length = len(text)

        def replace(match: re.Match[str]) -> str:
            nonlocal length
            if length > MAX_LENGTH or depth > MAX_DEPTH or match["environment"]:
                return match[0]
            value = former_value(match)
            length += len(value) - len(match[0])
            return value

        def former_value(match: re.Match[str]) -> str:
            if match["function"]:
                if match["function"].startswith("F") and match["arguments"].lower() in own_names:
                    return self.expand(match[0], BUILT_IN)
                return match[0]
            if (match["name"] or "").lower() not in own_names:
                return match[0]
            default = match["default"] or ""
            return self.raw(match["name"]) or self._with_former_value(default, own_names, depth + 1)

        return _REFERENCE.sub(replace, text)


class Expansion:
    """The state of one macro look-up, kept in order to detect loops and runaway growth."""

    def __init__(self, macros: Macros) -> None:
        self.macros = macros
        self._open: list[str] = []
        self._depth = 0
        self._substitutions = 0
        self._copied = 0

    def of_text(self, text: str) -> str:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise BadValue(f"macros are nested more than {MAX_DEPTH} deep", "use fewer levels of macros")
        # Each search starts afresh, because a substitution can complete the reference around it: $(A_$(B)).
        while match := next(_references(text), None):
            text = text[: match.start()] + self._substitute(match) + text[match.end() :]
            self._charge(len(text))
        self._depth -= 1
        return text

    def of_macro(self, name: str) -> str | None:
        definition = self.macros.find(name)
        if definition is None:
            return None
        key = name.upper()
        if key in self._open:
            loop = " -> ".join([*self._open[self._open.index(key) :], key])
            raise BadValue(f"macros refer to each other in a loop: {loop}", "give one of them a plain value")
        self._open.append(key)
        text = self.of_text(definition.text)
        self._open.pop()
        return text

    def of_argument(self, argument: str) -> str:
        """Expand a function's argument: the macro of that name if there is one, or else the text itself."""
        text = self.of_macro(argument)
        return argument if text is None else text

    def _substitute(self, match: re.Match[str]) -> str:
        if match["function"]:
            return call(match["function"], match["arguments"], self)
        name, default = match["name"], match["default"]
        if match["environment"]:
            self.macros.variables_read.add(name)
            return self.macros.environment.get(name, "UNDEFINED" if default is None else default)
        return (self.of_macro(name) or "") if self.macros.raw(name) else default or ""

    def _charge(self, length: int) -> None:
        self._substitutions += 1
        self._copied += length
        if length > MAX_LENGTH or self._substitutions > MAX_SUBSTITUTIONS or self._copied > _MAX_COPIED:
            raise BadValue(
                f"macros expand past {MAX_LENGTH:,} characters or {MAX_SUBSTITUTIONS:,} substitutions",
                "look for macros that repeat each other",
            )


def _references(text: str) -> Iterator[re.Match[str]]:
    for match in _REFERENCE.finditer(text):
        if not match[0].startswith("$$") and match[0].upper() != "$(DOLLAR)":
            yield match
