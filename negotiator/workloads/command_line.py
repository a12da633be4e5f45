"""Reads and writes a job's arguments and environment, in HTCondor's old and new syntax."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from classads.ad import ClassAd
from classads.errors import InputError
from classads.functions.arguments import join_arguments, split_arguments


def arguments(job: ClassAd) -> list[str]:
    """Return the words that follow the executable on the job's command line."""
    new = job.string("Arguments")
    return job.string("Args", "").split() if new is None else split_words(new)


def environment(job: ClassAd) -> dict[str, str]:
    new = job.string("Environment")
    if new is not None:
        return variables(split_words(new))
    return variables(job.string("Env", "").split(job.string("EnvDelim", "") or ";"))


def split_words(text: str) -> list[str]:
    words = split_arguments(text)
    if words is None:
        raise InputError("a single quote is never closed", fix="close it; within quotes, '' is a quote")
    return words


def join_words(words: Iterable[str]) -> str:
    return join_arguments(list(words))


def variables(assignments: Iterable[str]) -> dict[str, str]:
    found = {}
    for assignment in filter(None, map(str.lstrip, assignments)):
        name, equals, value = assignment.partition("=")
        if not (name and equals) and not _is_macro(assignment):
            raise InputError(f"{assignment[:80]!r} does not set a variable", fix="write NAME=value")
        found[name] = value
    return found


def join_variables(values: Mapping[str, str]) -> str:
    return join_words(
        name if _is_macro(name) else f"{name}={value}" for name, value in sorted(values.items())
    )


def _is_macro(word: str) -> bool:
    """Whether a word is a `$$()`, which stands for whole assignments until the job starts."""
    return word.startswith("$$(") and word.endswith(")")
