"""A field of a manifest: typed access, with errors and warnings that name its file, line and path."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypeVar

from attrs import define, field, frozen

from classads.errors import InputError
from negotiator.workloads.manifests.parsing import LocatedValue
from policies.language.values import quoted

_T = TypeVar("_T")
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(?:\.0*)?")
_INT32 = 2**31 - 1


@define
class Source:
    """Collects the warnings about one file. A repeated warning is reported once, with a count."""

    name: str
    _lines: dict[str, set[int]] = field(factory=dict)
    overlays: list[Field] = field(factory=list)  # merged from several parts of the file

    def warn(self, message: str, line: int) -> None:
        self._lines.setdefault(message, set()).add(line)

    def warnings(self) -> Iterator[str]:
        for message, lines in sorted(self._lines.items(), key=lambda pair: min(pair[1])):
            line, times = min(lines), len(lines)
            yield f"{self.name}:{line}: {message}" + (f" ({times} times)" if times > 1 else "")


@frozen(eq=False)
class Field:
    """One value in a manifest, with the path that leads to it.

    An absent or null field is false, and every field inside it is absent too. Looking a field up marks it
    as read, so that fields which no reader used can be reported.
    """

    value: LocatedValue
    path: str
    source: Source

    def __bool__(self) -> bool:
        return self.value.content is not None

    def __getitem__(self, name: str) -> Field:
        """Return a field of the API schema, whose name may be in any letter case."""
        members = self._members()
        if name not in members:
            name = next((key for key in members if key.lower() == name.lower()), name)
        return self.entry(name)

    def entry(self, key: str) -> Field:
        """Return the value of a key that the user chose, such as a label. Letter case matters."""
        found = self.peek(key)
        found.value.is_read = True
        return found

    def peek(self, key: str) -> Field:
        """Like `entry`, but the value still gets a warning if nothing else reads it."""
        value = self._members().get(key) or LocatedValue(None, self.value.line)
        return Field(value, f"{self.path}.{key}" if self.path else key, self.source)

    def entries(self) -> dict[str, Field]:
        return {key: self.entry(key) for key in self._members()}

    def strings(self) -> dict[str, str]:
        """Return this mapping's values as text, without marking them as read."""
        members = self._members().items()
        return {key: Field(value, f"{self.path}.{key}", self.source).text("") for key, value in members}

    def items(self) -> list[Field]:
        content = self.value.content
        if content is not None and not isinstance(content, list):
            raise self.error("must be a list")
        for value in content or ():
            value.is_read = True
        return [Field(value, f"{self.path}[]", self.source) for value in content or ()]

    def texts(self) -> list[str]:
        return [item.text("") for item in self.items()]

    def text(self, default: str | None = None) -> str:
        """Return the value as text. Without a `default`, a missing value is an error."""
        content = self.value.content
        if isinstance(content, list | dict):
            raise self.error("must be a single value")
        if content:
            return content
        if default is None:
            raise self.error("is missing")
        return default

    def number(self, default: _T, least: int = 0, most: int = _INT32) -> int | _T:
        if not self:
            return default
        text = self.text("").strip()
        if not _WHOLE_NUMBER.fullmatch(text) or not least <= int(text.partition(".")[0]) <= most:
            raise self.error(f"must be a whole number from {least} to {most}, not {quoted(text)}")
        return int(text.partition(".")[0])

    def flag(self) -> bool:
        return self.choice("true", "false", "yes", "no", "on", "off", default="false") in (
            "true",
            "yes",
            "on",
        )

    def choice(self, *choices: str, default: str | None = None) -> str:
        text = self.text(default)
        chosen = next((choice for choice in choices if choice.lower() == text.lower()), None)
        if chosen is None and text != default:
            raise self.error(f"cannot be {quoted(text)}", f"use one of: {', '.join(choices)}")
        return chosen or text

    def ignore(self) -> Field:
        """Exclude this field, and everything in it, from the warnings about unread fields."""
        self.value.is_ignored = True
        return self

    def warn(self, message: str) -> None:
        self.source.warn(f"{self.path} {message}".strip(), self.ignore().value.line)

    def error(self, cause: str, fix: str | None = None) -> InputError:
        return InputError(
            f"{self.path} {cause}".strip(), file=self.source.name, line=self.value.line, fix=fix
        )

    def _members(self) -> dict[str, LocatedValue]:
        content = self.value.content
        if content is not None and not isinstance(content, dict):
            raise self.error("must be a mapping, with `key: value` lines")
        return content or {}
