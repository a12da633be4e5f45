"""Finds out which macros and environment variables went into a value."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import TypeVar

import attrs

from classads.errors import InputError
from policies.config import Config
from policies.language.macros import Definition

_V = TypeVar("_V")


class _Watched(dict[str, _V]):
    """A dict that records the items that are read from it."""

    def __init__(self, source: Mapping[str, _V]) -> None:
        super().__init__(source)
        self.read: dict[str, _V] = {}

    def __getitem__(self, key: str) -> _V:
        return self.read.setdefault(key, super().__getitem__(key))


def part_read(config: Config, reader: Callable[[Config], object]) -> Config:
    """Run `reader`, and return a copy of the configuration with only the macros that it read.

    If `reader` raises `InputError`, the copy has what it had read until then.
    """
    definitions = _Watched(config.definitions)
    with contextlib.suppress(InputError):
        reader(attrs.evolve(config, definitions=definitions))
    texts = " ".join(definition.text for definition in definitions.read.values())
    variables = {name: value for name, value in config.environment.items() if f"$ENV({name}" in texts}
    return attrs.evolve(config, definitions=definitions.read, environment=variables)


def definitions_behind(config: Config, name: str) -> list[Definition]:
    """Return the knob's definition, then those of the macros that it uses. Built-in defaults are left out."""
    return list(part_read(config, lambda watched: watched.lookup(name)).definitions.values())
