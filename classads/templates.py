"""Builds expressions quickly by filling constants into an already parsed shape."""

from itertools import accumulate

from classads.constants import Syntax
from classads.errors import InputError, ParseError
from classads.nodes import Call, Expr, Literal, children, walk, with_children
from classads.skeletons import Hole, parse_skeleton
from classads.syntax_errors import error_at
from classads.times import format_duration, parse_duration, parse_moment


class ExprTemplate:
    """A parsed shape. Filling it rebuilds only the nodes whose constants differ from the last time."""

    def __init__(self, pieces: list[str]) -> None:
        masked, offsets = pieces.copy(), _offsets(pieces)
        position_at: dict[int, int] = {}
        for position in range(1, len(pieces), 2):
            masked[position] = _mask(pieces[position])
            position_at[offsets[position]] = position
        self._root = parse_skeleton("".join(masked), "".join(pieces))
        self._holes: dict[int, Hole] = {}
        self._parents: dict[Expr, Expr] = {}
        for node in walk(self._root):
            if isinstance(node, Hole):
                self._holes[position_at[node.offset]] = node
            self._parents.update(dict.fromkeys(children(node), node))
        self._first: dict[Syntax, tuple[list[str], dict[Expr, Expr]]] = {}

    def fill(self, pieces: list[str], syntax: Syntax) -> Expr:
        first = self._first.get(syntax)
        if first is None:
            built = self._rebuild({}, list(self._holes), pieces, syntax)
            self._first[syntax] = pieces, built
        else:
            known, built = first
            changed = [position for position in self._holes if pieces[position] != known[position]]
            built = self._rebuild(built.copy(), changed, pieces, syntax)
        return built.get(self._root, self._root)

    def _rebuild(
        self, built: dict[Expr, Expr], changed: list[int], pieces: list[str], syntax: Syntax
    ) -> dict[Expr, Expr]:
        stale: dict[Expr, int] = {}
        for position in changed:
            hole = self._holes[position]
            try:
                built[hole] = Literal(syntax.value(hole.sign + pieces[position]))
            except InputError as error:
                raise _error_in(pieces, position, error.cause, error.fix) from None
            node = self._parents.get(hole)
            while node is not None and node not in stale:
                stale[node] = position
                node = self._parents.get(node)
        for node in sorted(stale, key=lambda node: node.height):
            rebuilt = with_children(node, tuple([built.get(child, child) for child in children(node)]))
            try:
                built[node] = _read_time(rebuilt) if isinstance(rebuilt, Call) else rebuilt
            except InputError as error:
                raise _error_in(pieces, stale[node], error.cause, error.fix) from None
        return built


def _read_time(call: Call) -> Expr:
    """`absTime("...")` and `relTime("...")` are constants, checked as they are read."""
    match call.key, call.arguments:
        case "abstime", (Literal(str(text)),):
            moment = parse_moment(text)
            if moment is None:
                raise InputError("this is not a date and time", fix='write "2025-01-31T09:30:00-06:00"')
            return Literal(moment)
        case "reltime", (Literal(str(text)),):
            seconds = parse_duration(text)
            if seconds is None:
                raise InputError("this is not a duration", fix='write "1+02:30:00" or "1d 2h 30m"')
            return Call("relTime", (Literal(format_duration(seconds)),))
    return call


def _mask(constant: str) -> str:
    """Replace a constant by a placeholder that the grammar accepts, of the same length so that offsets stay
    right.
    """
    return {'"': '"', "'": constant, "/": " ", ".": ".0"}.get(constant[0], "0").ljust(len(constant))


def _offsets(pieces: list[str]) -> list[int]:
    return [0, *accumulate(map(len, pieces))]


def _error_in(pieces: list[str], position: int, cause: str, fix: str | None) -> ParseError:
    return error_at("".join(pieces), _offsets(pieces)[position], cause, fix)
