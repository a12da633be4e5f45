"""`-af` and `-format`, which print expressions of the user's choice for each ad."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import literal
from classads.unparser import unparse
from classads.values import UNDEFINED, Value
from negotiator.cli.terminal import one_line, visible
from negotiator.cli.views.table import TableColumn, aligned
from negotiator.cli.views.times import elapsed, moment
from negotiator.model.jobs import job_id

_MODIFIERS = "jlhVr,tng"
_ATTRIBUTE = re.compile(r"(?!(?:true|false|undefined|error|my|target)$)[a-z_]\w*", re.ASCII | re.IGNORECASE)
_CONVERSION = re.compile(r"%%|%(?P<shape>[-+ #0]*\d{0,3}(?:\.\d{0,3})?)[hlL]*(?P<kind>.?)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}


class AutoFormat(NamedTuple):
    modifiers: str
    expressions: tuple[str, ...]

    @classmethod
    def from_words(cls, words: Sequence[str]) -> "AutoFormat":
        """Parse the values of `-af`. Modifiers, such as `:jh`, follow a colon."""
        modifiers = "".join(word[1:] for word in words if word.startswith(":"))
        expressions = tuple(word for word in words if not word.startswith(":"))
        if unknown := set(modifiers) - set(_MODIFIERS):
            raise InputError(f"-af has no modifier {min(unknown)!r}", fix=f"choose from {_MODIFIERS}")
        if words and not expressions:
            raise InputError("-af needs an attribute or an expression", fix="for example: -af:j Owner")
        return cls(modifiers, expressions)

    def records(self, ads: Sequence[ClassAd]) -> list[str]:
        """Yield the text for each ad, after the headings if the modifier `h` asks for them."""
        labels = ["ID"] * ("j" in self.modifiers) + list(self.expressions)
        rows = [self._cells(ad) for ad in ads]
        if "h" in self.modifiers:
            headings = [" ID"] * ("j" in self.modifiers) + list(self.expressions)
            rows = aligned([TableColumn(one_line(heading)) for heading in headings], rows)
        elif "l" in self.modifiers:
            rows = [[f"{label} = {cell}" for label, cell in zip(labels, row, strict=True)] for row in rows]
        lead = "\n" if "g" in self.modifiers else ""
        return [f"{lead}{self._separator().join(row)}\n" for row in rows]

    def _cells(self, ad: ClassAd) -> list[str]:
        kind = "r" if "r" in self.modifiers else "V" if "V" in self.modifiers else "v"
        cells = [one_line(_as_text(kind, ad, expression)) for expression in self.expressions]
        return [job_id(ad), *cells] if "j" in self.modifiers else cells

    def _separator(self) -> str:
        after = "\n" if "n" in self.modifiers else "," if "," in self.modifiers else ""
        before = "\t" if "t" in self.modifiers else "" if "g" in self.modifiers else " "
        return after + before


def is_attribute(expression: str) -> bool:
    return _ATTRIBUTE.fullmatch(expression) is not None


def formatted(pattern: str, expression: str, ad: ClassAd) -> str:
    """Fill a printf pattern with an expression's value. Return "" if the value has the wrong type."""
    pattern = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), pattern)
    conversion = next((found for found in _CONVERSION.finditer(pattern) if found[0] != "%%"), None)
    if conversion is None:
        return pattern
    text = _converted(conversion["shape"], conversion["kind"], ad, expression)
    if text is None:
        return ""
    before, after = pattern[: conversion.start()], pattern[conversion.end() :]
    return before.replace("%%", "%") + visible(text) + after.replace("%%", "%")


def _converted(shape: str, kind: str, ad: ClassAd, expression: str) -> str | None:
    if not kind or kind not in "svVrRdiuoxXeEfgGTY":
        raise InputError(f"-format cannot print %{shape}{kind}", fix="use %s, %d, %f, %v, %V or %r")
    if kind in "vVrR":
        return f"%{shape}s" % _as_text(kind, ad, expression)
    value = _value(ad, expression)
    if kind == "s":
        has_text = isinstance(value, str) or (is_attribute(expression) and expression in ad)
        return f"%{shape}s" % _as_text("v", ad, expression) if has_text and value is not UNDEFINED else None
    if not isinstance(value, int | float):
        return None
    if kind in "TY":
        return f"{elapsed(value):>12}" if kind == "T" else moment(value)
    try:
        return f"%{shape}{kind}" % (value if kind in "eEfgG" else int(value))
    except (OverflowError, ValueError):  # infinity and NaN are no integers
        return None


def _as_text(kind: str, ad: ClassAd, expression: str) -> str:
    """Format for `%v` (the value), `%V` (the value, with strings quoted) or `%r` (the expression)."""
    if kind in "rR":
        from classads.parser import parse

        raw = ad.expr(expression) if is_attribute(expression) else parse(expression)
        return unparse(raw or literal(UNDEFINED), old=True)
    value = _value(ad, expression)
    return value if kind == "v" and isinstance(value, str) else unparse(literal(value), old=True)


def _value(ad: ClassAd, expression: str) -> Value:
    if is_attribute(expression) and expression in ad:
        return ad[expression]
    from classads.parser import parse
    from classads.scalar import evaluate

    return evaluate(parse(expression), ad)
