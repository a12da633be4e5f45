"""Compiles each node of an expression, once, into a closure that evaluates it."""

from collections.abc import Callable

from classads import nodes
from classads.ad import ClassAd, from_record
from classads.functions.registry import lookup
from classads.nodes import Expr
from classads.operators import BINARY, UNARY, truth, type_mismatch
from classads.scopes import Code, Evaluation, LazyList, NestedAd
from classads.values import ERROR, UNDEFINED, Value


def compiled(expr: Expr) -> Code:
    if expr.code is None:
        # Children first, so that compiling never recurses.
        for node in nodes.walk(expr, skip=lambda node: node.code):
            node.code = compile_node(node, compiled)
    assert expr.code is not None
    return expr.code


def compile_node(expr: Expr, compiled: Callable[[Expr], Code]) -> Code:
    """The closure of one node, given those of its children."""
    match expr:
        case nodes.Literal(value):
            return _constant(value)
        case nodes.Chain((symbol,), (left, nodes.Literal(value))):
            return _binary_with_constant(BINARY[symbol], compiled(left), value)
        case nodes.Chain((symbol,), (left, right)):
            return _binary(BINARY[symbol], compiled(left), compiled(right))
        case nodes.Chain(symbols, operands):
            return _chain([BINARY[symbol] for symbol in symbols], list(map(compiled, operands)))
        case nodes.Logical(symbol, operands):
            return logical(symbol == "||", list(map(compiled, operands)))
        case nodes.Parentheses(inner):
            return compiled(inner)
        case nodes.Reference():
            return _reference(expr.key)
        case nodes.Select(nodes.Reference(key="my" | "target") as scope):
            return _scoped(scope.key, expr.key, _select(compiled(scope), expr.key))
        case nodes.Select(base):
            return _select(compiled(base), expr.key)
        case nodes.Call(arguments=arguments):
            function = lookup(expr.key)
            if function is None or not function.accepts(len(arguments)):
                return _constant(ERROR)
            return function.compile(arguments, compiled)
        case nodes.Unary(symbol, operand):
            return _unary(UNARY[symbol], compiled(operand))
        case nodes.Conditional(condition, then, otherwise):
            return _conditional(compiled(condition), compiled(then), compiled(otherwise))
        case nodes.Elvis(preferred, fallback):
            return _elvis(compiled(preferred), compiled(fallback))
        case nodes.Subscript(base, index):
            return _subscript(compiled(base), compiled(index))
        case nodes.RootReference():
            return _root_reference(expr.key)
        case nodes.ListExpr():
            return _list(expr)
        case nodes.Record():
            return _record(expr)
    raise TypeError(f"cannot evaluate a {type(expr).__name__}")


def _constant(value: Value) -> Code:
    return lambda ad, run: value


def _unary(apply: Callable[[Value], Value], operand: Code) -> Code:
    return lambda ad, run: apply(operand(ad, run))


def _binary(apply: Callable[[Value, Value], Value], left: Code, right: Code) -> Code:
    return lambda ad, run: apply(left(ad, run), right(ad, run))


def _binary_with_constant(apply: Callable[[Value, Value], Value], left: Code, right: Value) -> Code:
    return lambda ad, run: apply(left(ad, run), right)


def _chain(operators: list[Callable[[Value, Value], Value]], operands: list[Code]) -> Code:
    first, rest = operands[0], list(zip(operators, operands[1:], strict=True))

    def code(ad: ClassAd, run: Evaluation) -> Value:
        value = first(ad, run)
        for apply, operand in rest:
            value = apply(value, operand(ad, run))
        return value

    return code


def logical(decisive: bool, operands: list[Code]) -> Code:
    neutral = not decisive

    def code(ad: ClassAd, run: Evaluation) -> Value:
        result: Value = neutral
        for operand in operands:
            value = operand(ad, run)
            if value is neutral:
                continue
            if value is decisive:
                return value
            value = truth(value)
            if value is UNDEFINED:
                result = value
            elif value is not neutral:
                return value
        return result

    return code


def _conditional(condition: Code, then: Code, otherwise: Code) -> Code:
    def code(ad: ClassAd, run: Evaluation) -> Value:
        choice = truth(condition(ad, run))
        return then(ad, run) if choice is True else otherwise(ad, run) if choice is False else choice

    return code


def _elvis(preferred: Code, fallback: Code) -> Code:
    def code(ad: ClassAd, run: Evaluation) -> Value:
        value = preferred(ad, run)
        return fallback(ad, run) if value is UNDEFINED else value

    return code


def _reference(key: str) -> Code:
    def code(ad: ClassAd, run: Evaluation) -> Value:
        entry = run.entry(ad, key)
        if entry is not None:
            return run.attribute(ad, entry)
        found = run.find(ad, key, True)
        return run.implicit(ad, key) if found is None else run.attribute(*found)

    return code


def _root_reference(key: str) -> Code:
    # In a match the root is neither of the two ads.
    return lambda ad, run: run.lookup(run.outermost(ad), key, False) if run.target is None else UNDEFINED


def _scoped(scope: str, key: str, general: Code) -> Code:
    """`MY.name` and `TARGET.name`, with a short cut for the usual case."""
    own = scope == "my"

    def code(ad: ClassAd, run: Evaluation) -> Value:
        if scope in ad.layout.index or (ad is not run.my and ad is not run.target):
            return general(ad, run)
        home = ad if own else run.target if ad is run.my else run.my
        if home is None:
            return UNDEFINED
        entry = run.entry(home, key)
        return run.implicit(home, key) if entry is None else run.attribute(home, entry)

    return code


def _select(base: Code, key: str) -> Code:
    return lambda ad, run: _selected(run.force(base(ad, run)), key, run)


def _selected(value: Value, key: str, run: Evaluation) -> Value:
    if isinstance(value, list):
        run.spend(len(value))
        return [run.force(_selected(item, key, run)) for item in value]
    if isinstance(value, ClassAd):
        return run.lookup(value, key, False)
    return UNDEFINED if value is UNDEFINED else ERROR


def _subscript(base: Code, index: Code) -> Code:
    def code(ad: ClassAd, run: Evaluation) -> Value:
        container, at = base(ad, run), index(ad, run)
        if type(container) is LazyList and type(at) is int:
            items = container.items
            return run.value_of(items[at], container.ad) if 0 <= at < len(items) else ERROR
        if isinstance(container, list) and type(at) is int:
            return container[at] if 0 <= at < len(container) else ERROR
        if isinstance(at, str) and isinstance(container, ClassAd):
            entry = run.entry(container, at.lower())
            return UNDEFINED if entry is None else run.attribute(container, entry)
        return type_mismatch(container, at)

    return code


def _list(expr: nodes.ListExpr) -> Code:
    constants: list[Value] = [item.value for item in expr.items if isinstance(item, nodes.Literal)]
    if len(constants) == len(expr.items):
        return lambda ad, run: constants.copy()
    # The closure must not refer to its own node: that cycle would keep the tree alive until a full
    # collection.
    items = expr.items
    return lambda ad, run: LazyList(items, ad)


def _record(expr: nodes.Record) -> Code:
    attributes = from_record(expr)

    def code(ad: ClassAd, run: Evaluation) -> Value:
        place = id(attributes), id(ad)
        nested = run.nested.get(place)
        if nested is None:
            nested = run.nested[place] = NestedAd.within(attributes, ad, run.partner(ad))
        return nested

    return code
