"""The table of built-in functions, and the decorators that fill it.

A function's signature is its contract. A call with too few or too many arguments is ERROR, and so is an
argument that is not of its annotated type (`Value` takes anything, and a boolean is not an `int`).
"""

from __future__ import annotations

import enum
import sys
import types
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from itertools import zip_longest
from typing import Any, TypeVar, cast, get_args, get_origin

from classads.ad import ClassAd
from classads.limits import CHARACTERS_PER_STEP, Abandoned, Budget
from classads.nodes import Expr
from classads.scopes import Code, Evaluation, LazyList
from classads.values import ERROR, UNDEFINED, Special, Value

Body = TypeVar("Body", bound=Callable[..., Any])

_MODULES = (
    "arguments", "clock", "contexts", "control", "conversions", "lists", "numbers", "regexps",
    "string_lists", "strings", "users", "versions",
)  # fmt: skip
_VARIADIC = 0x04  # inspect.CO_VARARGS, without the cost of importing inspect

_functions: dict[str, Function] = {}


class Undefined(enum.Enum):
    """What an undefined argument does to a call. HTCondor decides this function by function."""

    IS_A_VALUE = enum.auto()
    WINS = enum.auto()
    WINS_UNLESS_ERROR = enum.auto()


class Function:
    """A built-in. If it is `pure`, its result depends only on the values of its arguments."""

    pure = False
    metered = False
    _implicit_parameters = 0

    def __init__(self, name: str, body: Callable[..., Value], undefined: Undefined) -> None:
        self.name = name
        self._body = body
        self._takes_undefined = undefined is Undefined.IS_A_VALUE
        self._undefined_wins = undefined is Undefined.WINS
        code = body.__code__
        parameters = code.co_varnames[self._implicit_parameters : code.co_argcount]
        self._least = len(parameters) - len(body.__defaults__ or ())
        self._most = sys.maxsize if code.co_flags & _VARIADIC else len(parameters)
        self._types = [_runtime_types(body.__annotations__[parameter]) for parameter in parameters]

    def accepts(self, count: int) -> bool:
        return self._least <= count <= self._most

    def call(self, *values: Value) -> Value:
        """Apply a pure function to plain values."""
        return self.call_within(Budget(), values)

    def call_for(self, kinds: Iterable[set[type]]) -> Callable[..., Value]:
        """Return a faster `call` for arguments of these types, which are checked once here. It may raise
        `Abandoned`.
        """
        has_special = False
        for given, allowed in zip_longest(kinds, self._types):
            if given and allowed and not given - {Special} <= {*allowed} - {bool}:
                return self.call
            has_special |= Special in (given or ())
        if not self.pure or self.metered:
            return self.call
        body, call = self._body, self.call
        return (
            (lambda *values: (call if Special in map(type, values) else body)(*values))
            if has_special
            else body
        )

    def call_within(self, budget: Budget, values: tuple[Value, ...]) -> Value:
        try:
            return self._apply(budget, values) if self.accepts(len(values)) else ERROR
        except Abandoned:
            return ERROR

    def compile(self, arguments: tuple[Expr, ...], compiled: Callable[[Expr], Code]) -> Code:
        codes, apply = list(map(compiled, arguments)), self._apply

        def code(ad: ClassAd, run: Evaluation) -> Value:
            values = []
            for argument in codes:
                value = argument(ad, run)
                if type(value) is LazyList:
                    value = run.force(value)
                elif type(value) is list:
                    run.spend(len(value))
                elif type(value) is ClassAd:
                    run.read_whole(value)
                values.append(value)
            result = apply(run, values)
            if type(result) is str:
                run.spend(len(result) // CHARACTERS_PER_STEP)
            return result

        return code

    def _apply(self, run: Budget, values: tuple[Value, ...] | list[Value]) -> Value:
        if not self._takes_undefined and UNDEFINED in values:
            return UNDEFINED if self._undefined_wins or ERROR not in values else ERROR
        for value, allowed in zip(values, self._types, strict=False):
            if allowed and (not isinstance(value, allowed) or type(value) is bool):
                return ERROR
        return self._body(run, *values) if self._implicit_parameters else self._body(*values)


class _Pure(Function):
    pure = True


class _Metered(_Pure):
    metered = True
    _implicit_parameters = 1


class _Impure(Function):
    _implicit_parameters = 1


class _Lazy(Function):
    _implicit_parameters = 2

    def compile(self, arguments: tuple[Expr, ...], compiled: Callable[[Expr], Code]) -> Code:
        body = self._body
        return lambda ad, run: body(ad, run, *arguments)


class _Shorthand(Function):
    def compile(self, arguments: tuple[Expr, ...], compiled: Callable[[Expr], Code]) -> Code:
        return compiled(cast(Expr, self._body(*arguments)))


def function(*names: str, undefined: Undefined = Undefined.IS_A_VALUE) -> Callable[[Body], Body]:
    """Declare a built-in whose result depends only on its arguments' values."""
    return _registering(_Pure, names, undefined)


def metered(*names: str, undefined: Undefined = Undefined.IS_A_VALUE) -> Callable[[Body], Body]:
    """Declare a pure built-in that can be costly, such as a regular expression. Its first parameter is the
    `Budget`.
    """
    return _registering(_Metered, names, undefined)


def impure(*names: str) -> Callable[[Body], Body]:
    """Declare a built-in that reads the clock or random numbers. Its first parameter is the `Evaluation`."""
    return _registering(_Impure, names, Undefined.IS_A_VALUE)


def lazy(*names: str) -> Callable[[Body], Body]:
    """Declare a built-in that gets its arguments unevaluated, after their ad and the `Evaluation`."""
    return _registering(_Lazy, names, Undefined.IS_A_VALUE)


def shorthand(*names: str) -> Callable[[Body], Body]:
    """Declare a built-in that rewrites its unevaluated arguments into another expression."""
    return _registering(_Shorthand, names, Undefined.IS_A_VALUE)


def _registering(
    kind: type[Function], names: tuple[str, ...], undefined: Undefined
) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        for name in names:
            _functions[name.lower()] = kind(name, body, undefined)
        return body

    return register


def _runtime_types(annotation: object) -> tuple[type, ...]:
    """Return the classes that an annotation allows. An empty result allows any."""
    if isinstance(annotation, types.UnionType):
        return tuple(kind for member in get_args(annotation) for kind in _runtime_types(member))
    kind = get_origin(annotation) or annotation
    return (kind,) if isinstance(kind, type) else ()


@cache
def builtins() -> dict[str, Function]:
    """Every function, by its name in lower case."""
    for module in _MODULES:
        import_module(f"classads.functions.{module}")
    return _functions


def lookup(key: str) -> Function | None:
    return builtins().get(key)
