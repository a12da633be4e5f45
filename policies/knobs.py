"""A knob is declared once; its default, type, range and reference entry all come from there."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any, Generic, TypeVar, cast

import attrs

from classads.errors import InputError
from policies.config import Config
from policies.kinds import Kind
from policies.language.macros import BUILT_IN, Definition
from policies.language.values import BadValue

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_PLACEHOLDER = re.compile(r"<\w+>")


@attrs.frozen
class Knob(Generic[T_co]):
    """A name with a `<placeholder>` stands for a family of knobs.

    An `implied` default is applied when the knob is read but, as in HTCondor, is no macro:
    `$(NAME)` and `if defined NAME` do not see it.
    """

    name: str
    kind: Kind[T_co]
    default: str
    doc: str
    implied: bool = False

    def spelled(self, member: str) -> str:
        return _PLACEHOLDER.sub(lambda _: member, self.name)

    def members(self, config: Config) -> list[str]:
        """What stands for the placeholder, in each knob of this family that is set."""
        pattern = re.compile(_PLACEHOLDER.sub("(.+)", self.name), re.IGNORECASE)
        matches = filter(None, map(pattern.fullmatch, config.names()))
        return list({match[1].lower(): match[1] for match in matches}.values())

    def read(self, config: Config, member: str = "", prefixes: Sequence[str] = ()) -> T_co:
        """The knob's value. The first of `prefixes` under which it is set overrides the plain name."""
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


def knob(kind: Kind[T], default: str, doc: str, *, name: str = "", implied: bool = False) -> T:
    """Declare a field of an attrs class as a knob, by default of the same name."""
    return cast(T, attrs.field(metadata={Knob: Knob(name, kind, default, doc, implied)}))


@functools.cache
def declared(cls: type) -> dict[str, Knob[object]]:
    """The knobs of an attrs class, by field."""
    knobs = {field.name: field.metadata[Knob] for field in attrs.fields(cls) if Knob in field.metadata}
    return {field: attrs.evolve(found, name=found.name or field.upper()) for field, found in knobs.items()}


def read_fields(cls: type, config: Config, member: str = "", prefixes: Sequence[str] = ()) -> dict[str, Any]:
    """Keyword arguments for `cls`: the value of each knob that it declares."""
    return {field: found.read(config, member, prefixes) for field, found in declared(cls).items()}


def located(problem: BadValue, definition: Definition, text: str) -> InputError:
    """The error for a macro whose expanded `text` cannot be used."""
    location, fix = definition.location, problem.fix
    if definition.text.strip() == text:
        location = location.shifted(problem.offset)
    elif fix:
        fix += ", and check that the macros in it are set"
    return location.error(f"{definition.name}: {problem.cause}", fix)
