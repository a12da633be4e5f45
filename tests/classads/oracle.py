"""Asks HTCondor's own library and ours the same questions about an expression."""

import pytest

import classads

classad2 = pytest.importorskip("classad2")
pytest.importorskip("htcondor2")  # It registers the string-list functions.

_TYPES = ("Boolean", "Integer", "Real", "String", "List", "ClassAd", "AbsTime", "RelTime")


def _describe(name):
    """An expression for a value's type and content as a string, which the wheel hands over unharmed."""
    tag = "".join(f'is{kind}({name}) ? "{kind} " : ' for kind in _TYPES) + '""'
    return f'isUndefined({name}) ? "undefined" : isError({name}) ? "error" : strcat({tag}, {name})'


_PROBE = _describe("Answer")


def _with_answer(text, my):
    return f"[Answer = {text}; {my[1:]}"


def theirs(text, my="[]", target="[]"):
    scope = classad2.ClassAd(_with_answer(text, my))
    try:
        return classad2.ExprTree(_PROBE).eval(scope, classad2.ClassAd(target))
    except UnicodeDecodeError as error:
        return error.object.decode(errors="surrogateescape")
    except (RuntimeError, classad2.ClassAdException):
        return "error"


def ours(text, my="[]", target="[]"):
    answer = classads.evaluate(_PROBE, _with_answer(text, my), target)
    return "error" if answer is classads.ERROR else answer


def their_print(text):
    """None for a syntax error."""
    try:
        return repr(classad2.ExprTree(text))
    except classad2.ClassAdException:
        return None
