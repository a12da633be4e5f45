"""Command lines and environments, in HTCondor's old (1) and new (2) spelling."""

import re

from classads.functions.registry import Undefined, function
from classads.functions.strings import concatenate
from classads.values import ERROR, UNDEFINED, Value, to_bytes

_BLANK = re.compile(r"[ \t\r\n]")
_WORD = re.compile(r"(?>[^ \t\r\n']++|'(?>[^']++|'')*+')++")
_QUOTED = re.compile(r"'((?>[^']++|'')*+)'")
_NEEDS_QUOTES = re.compile(r"[ \t\r\n']+")


def split_arguments(text: str) -> list[str] | None:
    """Words part at blanks outside single quotes, in which '' is a quote. None if a quote is left open."""
    if text.count("'") % 2:
        return None
    return [_QUOTED.sub(lambda match: match[1].replace("''", "'"), word) for word in _WORD.findall(text)]


def join_arguments(words: list[str]) -> str:
    return concatenate([_NEEDS_QUOTES.sub(_quote, word) or "''" for word in words], " ")


def _quote(match: re.Match[str]) -> str:
    return "'" + match[0].replace("'", "''") + "'"


@function("argsToList")
def args_to_list(text: str, version: int = 2) -> Value:
    if version == 1:
        return [word for word in _BLANK.split(text) if word]
    words = split_arguments(text) if version == 2 else None
    return ERROR if words is None else [*words]


@function("listToArgs")
def list_to_args(items: list[Value], version: int = 2) -> Value:
    words = [item for item in items if isinstance(item, str)]
    if len(words) < len(items) or version not in (1, 2):
        return ERROR
    if version == 2:
        return join_arguments(words)
    return ERROR if any(map(_BLANK.search, words)) else concatenate(words, " ").lstrip(" ")


def _environment(settings: list[str]) -> Value:
    variables = {}
    for setting in settings:
        name, equals, _ = setting.partition("=")
        if not name or not (equals or "$$" in name):
            return ERROR
        variables[name] = setting
    return join_arguments([variables[name] for name in sorted(variables, key=to_bytes)])


@function("envV1ToV2", undefined=Undefined.WINS)
def env_v1_to_v2(text: str) -> Value:
    delimiter = text[0] if text[:1] and text[0] in "!#$%&*+,-/:;<>?@^`|~\x1f" else ";"
    settings = (setting.lstrip(" \t\r") for setting in text.replace(delimiter, "\n").split("\n"))
    return _environment([setting for setting in settings if setting])


@function("mergeEnvironment")
def merge_environment(*environments: Value) -> Value:
    settings = []
    for text in environments:
        if text is not UNDEFINED:
            words = split_arguments(text) if isinstance(text, str) else None
            if words is None:
                return ERROR
            settings += words
    return _environment(settings)
