"""The macros of a configuration, as untyped text, read for one subsystem such as NEGOTIATOR."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from policies.language.lines import Location
from policies.language.macros import BUILT_IN, Definition, Macros

DETECTED = Location("<detected>")
OVERRIDE = Location("<override>")


@attrs.frozen
class Config:
    """A finished, read-only table of macros.

    `definitions` is keyed by lower-cased name. `environment` holds only the variables that `$ENV` asks
    for. `seed` makes each `$RANDOM_...` macro give the same value at every look-up.
    """

    subsystem: str
    definitions: dict[str, Definition] = attrs.field(hash=False, repr=False)
    defaults: Mapping[str, str] = attrs.field(eq=False, repr=False)
    environment: dict[str, str] = attrs.field(hash=False, repr=False)
    seed: int = attrs.field(eq=False)
    warnings: tuple[str, ...] = ()

    def lookup(self, name: str) -> str | None:
        """Return a macro's expanded text, or None if it is unset or empty."""
        return self._macros(name).lookup(name)

    def expand(self, text: str) -> str:
        return self._macros("").expand(text, BUILT_IN)

    def definition(self, name: str) -> Definition | None:
        """Return the macro's unexpanded text and where it was written, or None if it is unset."""
        return self._macros(name).find(name)

    def is_set(self, name: str) -> bool:
        """Whether a file or the environment gives the macro a value."""
        definition = self.definition(name)
        return (
            definition is not None and definition.name.lower() in self.definitions and bool(definition.text)
        )

    def names(self) -> list[str]:
        """Return the names that were set, as written, without this subsystem's prefix (`NEGOTIATOR.`)."""
        prefix = f"{self.subsystem.lower()}."
        return [
            definition.name[len(prefix) :] if key.startswith(prefix) else definition.name
            for key, definition in self.definitions.items()
        ]

    def overridden(self, values: Mapping[str, str], location: Location = OVERRIDE) -> Config:
        """Return a copy in which these macros have new values."""
        macros = attrs.evolve(self._macros(""), definitions=dict(self.definitions))
        for name, text in values.items():
            macros.define(name, text, location)
            macros.definitions.pop(f"{self.subsystem}.{name}".lower(), None)
        return attrs.evolve(self, definitions=macros.definitions)

    def _macros(self, name: str) -> Macros:
        seed = f"{self.seed} {name.lower()}"
        return Macros(self.subsystem, self.definitions, self.defaults, self.environment, seed)
