"""Expression trees. Nodes are interned: equal trees are one object, so `==` and `hash` go by identity.

Build a node by calling its class with its fields in order. A run of operators of one precedence is one
flat node, so that a chain of thousands of terms is a shallow tree.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, ClassVar, Self

from classads.errors import InputError
from classads.limits import CHARACTERS_PER_STEP, MAX_NESTING
from classads.values import UNDEFINED, Scalar, Special, wrapped

if TYPE_CHECKING:
    from classads.scopes import Code

_interned: weakref.WeakValueDictionary[Hashable, Expr] = weakref.WeakValueDictionary()
_interning = threading.RLock()


class Expr:
    """An immutable expression.

    `height` is the depth of its tree, `size` estimates the work of evaluating it, and `code` caches its
    compiled closure.
    """

    __slots__ = ("__weakref__", "code", "height", "size")
    __match_args__: ClassVar[tuple[str, ...]] = ()
    height: int
    size: int
    code: Code | None

    def __new__(cls, *fields: Hashable) -> Self:
        return cls._intern((cls, *fields), fields)

    @classmethod
    def _intern(cls, identity: Hashable, fields: tuple[Hashable, ...]) -> Self:
        node = _interned.get(identity)
        if node is None:
            node = object.__new__(cls)
            node._initialize(fields)
            with _interning:
                node = _interned.setdefault(identity, node)
        assert isinstance(node, cls)
        return node

    def _initialize(self, fields: tuple[Hashable, ...]) -> None:
        assign = object.__setattr__
        for name, field in zip(self.__match_args__, fields, strict=True):
            assign(self, name, field)
        below = 0
        size = 1 + (len(fields[0]) // CHARACTERS_PER_STEP if isinstance(fields[0], str) else 0)
        for child in self._children():
            size += child.size
            if child.height > below:
                below = child.height
        if below >= MAX_NESTING:
            raise InputError(
                f"the expression is nested more than {MAX_NESTING} levels deep",
                fix="move parts of it into attributes of their own",
            )
        assign(self, "height", below + 1)
        assign(self, "size", size)
        assign(self, "code", None)

    def _children(self) -> tuple[Expr, ...]:
        return ()

    def _with_children(self, parts: tuple[Expr, ...]) -> Expr:
        return type(self)(*parts)

    def __setattr__(self, name: str, value: object) -> None:
        if name != "code":
            raise AttributeError("expressions are immutable")
        object.__setattr__(self, name, value)

    def __reduce__(self) -> tuple[type[Expr], tuple[object, ...]]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __str__(self) -> str:
        from classads.unparser import unparse

        return unparse(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


class Literal(Expr):
    __slots__ = __match_args__ = ("value",)
    value: Scalar

    def __new__(cls, value: Scalar) -> Self:
        # Python considers these equal: 1, 1.0 and True; 0.0 and -0.0; and one moment in two time zones.
        exact = repr(value) if isinstance(value, (float, datetime)) else value
        return cls._intern((type(value).__name__, exact), (value,))


class _Named(Expr):
    __slots__ = ()
    name: str

    @property
    def key(self) -> str:
        """The name in lower case, as ads and the table of functions index it."""
        return self.name.lower()


class Reference(_Named):
    """`name`. `MY` and `TARGET` are references too."""

    __slots__ = __match_args__ = ("name",)


class RootReference(_Named):
    """`.name`"""

    __slots__ = __match_args__ = ("name",)


class Select(_Named):
    """`base.name`"""

    __slots__ = __match_args__ = ("base", "name")
    base: Expr

    def _children(self) -> tuple[Expr, ...]:
        return (self.base,)

    def _with_children(self, parts: tuple[Expr, ...]) -> Expr:
        return Select(parts[0], self.name)


class Call(_Named):
    """`name(arguments)`"""

    __slots__ = __match_args__ = ("name", "arguments")
    arguments: tuple[Expr, ...]

    def _children(self) -> tuple[Expr, ...]:
        return self.arguments

    def _with_children(self, parts: tuple[Expr, ...]) -> Expr:
        return Call(self.name, parts)


class Subscript(Expr):
    """`base[index]`"""

    __slots__ = __match_args__ = ("base", "index")
    base: Expr
    index: Expr

    def _children(self) -> tuple[Expr, ...]:
        return self.base, self.index


class Parentheses(Expr):
    """`(inner)`, kept because HTCondor prints them."""

    __slots__ = __match_args__ = ("inner",)
    inner: Expr

    def _children(self) -> tuple[Expr, ...]:
        return (self.inner,)


class Unary(Expr):
    """One of `+ - ! ~` and its operand."""

    __slots__ = __match_args__ = ("operator", "operand")
    operator: str
    operand: Expr

    def _children(self) -> tuple[Expr, ...]:
        return (self.operand,)

    def _with_children(self, parts: tuple[Expr, ...]) -> Expr:
        return Unary(self.operator, parts[0])


class Chain(Expr):
    """Strict binary operators of one precedence, applied from the left: `a + b - c`, or just `a < b`.

    There is one operator fewer than operands. `=?=` and `=!=` are spelled `is` and `isnt`.
    """

    __slots__ = __match_args__ = ("operators", "operands")
    operators: tuple[str, ...]
    operands: tuple[Expr, ...]

    def _children(self) -> tuple[Expr, ...]:
        return self.operands

    def _with_children(self, parts: tuple[Expr, ...]) -> Expr:
        return Chain(self.operators, parts)


class Logical(Expr):
    """Two or more operands joined by `&&`, or by `||`."""

    __slots__ = __match_args__ = ("operator", "operands")
    operator: str
    operands: tuple[Expr, ...]

    def _children(self) -> tuple[Expr, ...]:
        return self.operands

    def _with_children(self, parts: tuple[Expr, ...]) -> Expr:
        return Logical(self.operator, parts)


class Conditional(Expr):
    """`condition ? then : otherwise`"""

    __slots__ = __match_args__ = ("condition", "then", "otherwise")
    condition: Expr
    then: Expr
    otherwise: Expr

    def _children(self) -> tuple[Expr, ...]:
        return self.condition, self.then, self.otherwise


class Elvis(Expr):
    """`preferred ?: fallback`"""

    __slots__ = __match_args__ = ("preferred", "fallback")
    preferred: Expr
    fallback: Expr

    def _children(self) -> tuple[Expr, ...]:
        return self.preferred, self.fallback


class ListExpr(Expr):
    """`{ items }`"""

    __slots__ = __match_args__ = ("items",)
    items: tuple[Expr, ...]

    def _children(self) -> tuple[Expr, ...]:
        return self.items

    def _with_children(self, parts: tuple[Expr, ...]) -> Expr:
        return ListExpr(parts)


class Record(Expr):
    """`[ name = value; ... ]`, in the order written. No name occurs twice."""

    __slots__ = __match_args__ = ("names", "values")
    names: tuple[str, ...]
    values: tuple[Expr, ...]

    def _children(self) -> tuple[Expr, ...]:
        return self.values

    def _with_children(self, parts: tuple[Expr, ...]) -> Expr:
        return Record(self.names, parts)


def children(expr: Expr) -> tuple[Expr, ...]:
    return expr._children()


def unwrapped(expr: Expr) -> Expr:
    """Return the expression without the parentheses around it."""
    while type(expr) is Parentheses:
        expr = expr.inner
    return expr


def with_children(expr: Expr, parts: tuple[Expr, ...]) -> Expr:
    """Return a copy of a node with other children."""
    return expr._with_children(parts) if parts else expr


def walk(expr: Expr, skip: Callable[[Expr], object] | None = None) -> Iterator[Expr]:
    """Yield each distinct node once, children first, leaving out the subtrees that `skip` selects."""
    seen = {expr}
    stack = [(expr, iter(expr._children()))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen and not (skip and skip(child)):
                seen.add(child)
                stack.append((child, iter(child._children())))
                break
        else:
            yield stack.pop()[0]


def reference(name: str) -> Expr:
    return Reference(name)


def record(attributes: list[tuple[str, Expr]]) -> Record:
    """Build a nested ad. A repeated name keeps its first spelling and takes its last value."""
    names: dict[str, str] = {}
    values: dict[str, Expr] = {}
    for name, value in attributes:
        names.setdefault(name.lower(), name)
        values[name.lower()] = value
    return Record(tuple(names.values()), tuple(values.values()))


def literal(value: object) -> Expr:
    """The expression for a Python value. A str is a string, None is undefined, and an `Expr` is itself."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, (bool, Special, timedelta)):
        return Literal(value)
    if isinstance(value, str):
        return Literal(str(value))
    if isinstance(value, int):
        return Literal(wrapped(int(value)))
    if isinstance(value, float):
        return Literal(float(value))
    if isinstance(value, datetime):
        return Literal((value if value.tzinfo else value.astimezone()).replace(microsecond=0))
    if value is None:
        return Literal(UNDEFINED)
    if isinstance(value, (list, tuple)):
        return ListExpr(tuple(map(literal, value)))
    if isinstance(value, Mapping):
        return _mapping_literal(value)
    raise TypeError(f"a {type(value).__name__} is not a ClassAd value")


def _mapping_literal(mapping: Mapping[str, object]) -> Record:
    from classads.ad import ClassAd

    if isinstance(mapping, ClassAd):
        return record([(entry.name, entry.expr) for entry in mapping.entries])
    return record([(name, literal(value)) for name, value in mapping.items()])
