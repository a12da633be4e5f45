"""The `$FUNCTION(...)` macros. Each takes the text between its parentheses."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from classads.errors import ParseError
from classads.nodes import literal
from classads.parser import parse_old
from classads.scalar import evaluate
from classads.unparser import unparse
from policies.language.values import BadValue, items, number, quoted, value_of

if TYPE_CHECKING:
    from policies.language.macros import Expansion

MacroFunction = Callable[[str, "Expansion"], str]

FUNCTIONS: dict[str, MacroFunction] = {}
FILE_FUNCTION = "F[abdfnpquwxABDFNPQUWX]*"

_CONVERSION = re.compile(r"%%|%([-+ #0]{0,5}[0-9]{0,3}(?:\.[0-9]{0,3})?)(?:ll|l|h)?(.?)")


def call(name: str, arguments: str, expansion: Expansion) -> str:
    if name in FUNCTIONS:
        return FUNCTIONS[name](arguments, expansion)
    return _path_parts(name[1:].lower(), expansion.of_argument(arguments), expansion.macros.directory)


def _function(body: MacroFunction) -> MacroFunction:
    FUNCTIONS[body.__name__.lstrip("_").upper()] = body
    return body


@_function
def _int(arguments: str, expansion: Expansion) -> str:
    name, _, pattern = arguments.partition(",")
    return _formatted(pattern or "%d", "diuoxX", int(_number("INT", name, expansion)))


@_function
def _real(arguments: str, expansion: Expansion) -> str:
    name, _, pattern = arguments.partition(",")
    text = _formatted(pattern or "%.16G", "eEfFgG", _number("REAL", name, expansion))
    return text + ".0" if pattern and "." not in text else text


@_function
def _string(arguments: str, expansion: Expansion) -> str:
    name, _, pattern = arguments.partition(",")
    text = expansion.of_argument(name)
    value = value_of(text)
    return _formatted(pattern or "%s", "s", value if isinstance(value, str) else text)


@_function
def _eval(arguments: str, expansion: Expansion) -> str:
    text = expansion.of_argument(arguments)
    try:
        value = evaluate(parse_old(text))
    except ParseError:
        return ""
    return value if isinstance(value, str) else unparse(literal(value))


@_function
def _substr(arguments: str, expansion: Expansion) -> str:
    name, *bounds = arguments.split(",", 2)
    if not bounds:
        raise BadValue("$SUBSTR has no start", "write $SUBSTR(NAME, start) or $SUBSTR(NAME, start, length)")
    start, *length = (int(_number("SUBSTR", bound, expansion)) for bound in bounds)
    rest = (expansion.of_macro(name) or "")[start:]
    return rest[: length[0]] if length else rest


@_function
def _choice(arguments: str, expansion: Expansion) -> str:
    position, *choices = (argument.strip() for argument in arguments.split(","))
    if len(choices) == 1:
        listed = expansion.of_macro(choices[0])
        choices = [] if listed is None else listed.split(",")
    index = int(_number("CHOICE", position, expansion))
    if not 0 <= index < len(choices):
        raise BadValue(f"$CHOICE has no item {index} among its {len(choices)}", "items are counted from 0")
    return choices[index].strip()


@_function
def _random_choice(arguments: str, expansion: Expansion) -> str:
    choices = [choice.strip() for choice in arguments.split(",") if choice.strip()]
    if len(choices) == 1:
        listed = expansion.of_macro(choices[0])
        choices = choices if listed is None else items(listed)
    if not choices:
        raise BadValue("$RANDOM_CHOICE has nothing to choose from", "write $RANDOM_CHOICE(a, b, c)")
    return expansion.macros.rng.choice(choices)


@_function
def _random_integer(arguments: str, expansion: Expansion) -> str:
    try:
        low, high, step, *_ = [*map(int, arguments.split(",")), 1]
        return str(expansion.macros.rng.randrange(low, high + 1, max(step, 0)))
    except ValueError:
        raise BadValue(
            f"$RANDOM_INTEGER cannot choose from {quoted(arguments)}",
            "write $RANDOM_INTEGER(lowest, highest) or $RANDOM_INTEGER(lowest, highest, step)",
        ) from None


@_function
def _basename(arguments: str, expansion: Expansion) -> str:
    name, _, suffix = arguments.partition(",")
    base, suffix = _path_parts("nx", expansion.of_argument(name)), suffix.strip().lower()
    return base[: len(base) - len(suffix)] if base.lower().endswith(suffix) else base


@_function
def _dirname(arguments: str, expansion: Expansion) -> str:
    return _path_parts("p", expansion.of_argument(arguments))


def _number(function: str, argument: str, expansion: Expansion) -> float:
    text = expansion.of_argument(argument)
    value = number(text)
    if value is None:
        raise BadValue(
            f"${function} needs a number, and {quoted(text)} is not one",
            "give it a number, a constant expression, or the bare name of a macro that holds one",
        )
    return value


def _formatted(pattern: str, conversions: str, value: float | str) -> str:
    found = [match for match in _CONVERSION.finditer(pattern) if match[0] != "%%"]
    if len(found) != 1 or not found[0][2] or found[0][2] not in conversions:
        raise BadValue(f"{quoted(pattern)} is not a format for this value", f"use one %{conversions[0]}")
    if isinstance(value, int) and found[0][2] in "uoxX":
        value %= 2**64 if "l" in found[0][0] else 2**32
    return _CONVERSION.sub(
        lambda match: "%" if match[0] == "%%" else f"%{match[1]}{match[2]}" % value, pattern
    )


def _path_parts(letters: str, path: str, directory: str = "") -> str:
    """`$F`: its letters choose the parts of a path, the kind of slash, and quotes."""
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if "f" in letters:
        path = posixpath.join(posixpath.abspath(directory), path.removeprefix("./"))
    if "u" in letters:
        path = path.replace("\\", "/")
    if set(letters) & set("pdnx"):
        path = _chosen_parts(letters, path)
    if "w" in letters:
        path = path.replace("/", "\\")
    quote = ("'" if "a" in letters else '"') if "q" in letters else ""
    return quote + path + quote


def _chosen_parts(letters: str, path: str) -> str:
    cut = path.rfind("/") + 1
    folder, (stem, extension) = path[:cut], posixpath.splitext(path[cut:])
    if "d" in letters:
        folder = "/".join(folder.split("/")[-letters.count("d") - 1 :])
    elif "p" not in letters:
        folder = ""
    if "x" in letters:
        if "n" in letters or folder:
            return folder + stem + extension
        return extension[1:] if "b" in letters else extension
    if "n" in letters:
        return folder + stem
    return folder.removesuffix("/") if "b" in letters else folder
