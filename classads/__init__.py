"""HTCondor's ClassAd language and its file formats.

Start with `ad.py` and `scalar.py`, which defines evaluation. `parser.py` reads expressions, `functions/` has
the built-ins, `formats/` reads and writes files, and `columns/` evaluates many ads at once.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from classads.errors import InputError, ParseError
from classads.values import ERROR, UNDEFINED, Value

if TYPE_CHECKING:
    from classads.ad import ClassAd
    from classads.formats.reading import read

__all__ = ["ERROR", "UNDEFINED", "ClassAd", "InputError", "ParseError", "evaluate", "read"]

_LAZY = {"ClassAd": "classads.ad", "read": "classads.formats.reading"}


def evaluate(
    text: str,
    my: ClassAd | Mapping[str, object] | str | None = None,
    target: ClassAd | Mapping[str, object] | str | None = None,
    now: int | None = None,
) -> Value:
    """The value of an expression written in the ad `my`, while that is matched with `target`.

    An ad may be anything that `ClassAd` takes. `now` is what `time()` gives, in seconds since 1970.
    Raises `ParseError` for text that is not an expression.
    """
    from classads import parser, scalar

    if not isinstance(text, str):
        raise TypeError(f"an expression is given as a string, not as {type(text).__name__}")
    return _plain(
        scalar.evaluate(parser.parse(text), _ad(my), _ad(target), None if now is None else int(now))
    )


def _ad(source: ClassAd | Mapping[str, object] | str | None) -> ClassAd | None:
    from classads.ad import ClassAd

    return source if source is None or isinstance(source, ClassAd) else ClassAd(source)


def _plain(value: Value) -> Value:
    return list(map(_plain, value)) if isinstance(value, list) else value


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
