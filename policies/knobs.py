"""Declaring knobs. A knob's default, type, range and reference entry all come from one declaration."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any, Generic, TypeVar, cast

import attrs

from classads.errors import InputError
from policies.config import Config
from policies.knob_types import KnobType
from policies.language.macros import BUILT_IN, Definition
from policies.language.values import BadValue

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_PLACEHOLDER = re.compile(r"<\w+>")


@attrs.frozen
class Knob(Generic[T_co]):
    """The declaration of one knob, or of a family of knobs if the name has a `<placeholder>`.

    With `implied`, the default is applied when the knob is read but is not a macro, so `$(NAME)` and `if
    defined NAME` do not see it. HTCondor treats the defaults that are written in its code that way.
    """

    name: str
    kind: KnobType[T_co]
    default: str
    doc: str
    implied: bool = False

    def spelled(self, member: str) -> str:
        """Return the knob's name with `member` in place of the placeholder."""
        return _PLACEHOLDER.sub(lambda _: member, self.name)

    def members(self, config: Config) -> list[str]:
        """Return the placeholder's value in each knob of this family that the configuration sets."""
        pattern = re.compile(_PLACEHOLDER.sub("(.+)", self.name), re.IGNORECASE)
        matches = filter(None, map(pattern.fullmatch, config.names()))
        return list({match[1].lower(): match[1] for match in matches}.values())

    def read(self, config: Config, member: str = "", prefixes: Sequence[str] = ()) -> T_co:
        """Return the knob's typed value, or raise `InputError`.

        If the knob is set under one of `prefixes`, such as `SLOT1_`, the first such setting overrides the
        plain name.
        """
        name = self.spelled(member)
        name = next((prefix + name for prefix in prefixes if config.is_set(prefix + name)), name)
        definition = config.definition(name)
        text = (config.lookup(name) or "").strip()
        if definition is None or not (text or self.kind.may_be_empty):
            definition = Definition(name, self.default, BUILT_IN)
            text = config.expand(self.default)
        try:
            return self.kind.parse(text)
        except BadValue as problem:
            raise located(problem, definition, text) from None


def knob(kind: KnobType[T], default: str, doc: str, *, name: str = "", implied: bool = False) -> T:
    """Declare a field of an attrs class as a knob. The knob's name defaults to the field's, in upper case."""
    return cast(T, attrs.field(metadata={Knob: Knob(name, kind, default, doc, implied)}))


@functools.cache
def declared(cls: type) -> dict[str, Knob[object]]:
    """Return the knobs that an attrs class declares, by field name."""
    knobs = {field.name: field.metadata[Knob] for field in attrs.fields(cls) if Knob in field.metadata}
    return {field: attrs.evolve(found, name=found.name or field.upper()) for field, found in knobs.items()}


def read_fields(cls: type, config: Config, member: str = "", prefixes: Sequence[str] = ()) -> dict[str, Any]:
    """Read each knob that `cls` declares, and return the values as keyword arguments for it."""
    return {field: found.read(config, member, prefixes) for field, found in declared(cls).items()}


def located(problem: BadValue, definition: Definition, text: str) -> InputError:
    """Turn a `BadValue` in a macro's expanded `text` into an error that names the file and line."""
    location, fix = definition.location, problem.fix
    if definition.text.strip() == text:
        location = location.shifted(problem.offset)
    elif fix:
        fix += ", and check that the macros in it are set"
    return location.error(f"{definition.name}: {problem.cause}", fix)
