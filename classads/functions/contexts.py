"""Functions of an attribute's expression rather than its value."""

from classads import nodes
from classads.ad import ClassAd
from classads.entries import Entry
from classads.functions.registry import lazy
from classads.limits import Abandoned
from classads.nodes import Expr
from classads.patterns import compile_pattern
from classads.scopes import Evaluation
from classads.unparser import display
from classads.values import ERROR, UNDEFINED, Value, fold_case, is_true, to_bytes

_NAMES = (nodes.Reference, nodes.RootReference, nodes.Select)


def _definition(name: Expr, ad: ClassAd, run: Evaluation) -> tuple[ClassAd, Entry] | None:
    match name:
        case nodes.Reference():
            return run.find(ad, name.key, True)
        case nodes.RootReference() if run.target is None:
            return run.find(run.outermost(ad), name.key, False)
        case nodes.Select(base) if isinstance(home := run.value_of(base, ad), ClassAd):
            return run.find(home, name.key, False)
    return None


@lazy("evalInEachContext")
def eval_in_each_context(ad: ClassAd, run: Evaluation, expr: Expr, ads: Expr) -> Value:
    # HTCondor evaluates the list in the ad where its search for the name ended.
    if found := _definition(expr, ad, run):
        ad, expr = found[0], found[1].expr
    elif run.target is not None and _searches_in_vain(expr, ad, run):
        ad = ClassAd({})
    contexts = run.force(run.value_of(ads, ad))
    if not isinstance(contexts, list):
        return UNDEFINED if contexts is UNDEFINED else ERROR
    return [_in_context(expr, context, run) for context in contexts]


def _searches_in_vain(name: Expr, ad: ClassAd, run: Evaluation) -> bool:
    if isinstance(name, nodes.Select):
        return isinstance(run.value_of(name.base, ad), ClassAd)
    return isinstance(name, nodes.Reference) and run.implicit(ad, name.key) is UNDEFINED


def _in_context(expr: Expr, context: Value, run: Evaluation) -> Value:
    if not isinstance(context, ClassAd):
        return UNDEFINED if context is UNDEFINED else ERROR
    outer, run.context = run.context, context
    value = run.force(run.value_of(expr, context))
    run.context = outer
    return value


@lazy("countMatches")
def count_matches(ad: ClassAd, run: Evaluation, expr: Expr, ads: Expr) -> Value:
    values = eval_in_each_context(ad, run, expr, ads)
    if isinstance(values, list):
        return sum(map(is_true, values))
    return 0 if values is UNDEFINED else ERROR


@lazy("unparse")
def unparse_attribute(ad: ClassAd, run: Evaluation, name: Expr) -> Value:
    if not isinstance(name, _NAMES):
        return ERROR
    entry = run.entry(ad, name.key) if isinstance(name, nodes.Reference) else None
    if entry is None:
        return ""
    run.spend(entry.expr.size)
    return display(entry.expr)


@lazy("unresolved")
def unresolved(ad: ClassAd, run: Evaluation, name: Expr, source: Expr | None = None) -> Value:
    """The names that an attribute needs from outside its ad; with a pattern, whether any of them matches."""
    if not isinstance(name, _NAMES):
        return ERROR
    found = _definition(name, ad, run)
    if found is None:
        return UNDEFINED
    names = _outside_names(found[1].expr, found[0], run)
    if source is None:
        return ",".join(names)
    text = run.value_of(source, ad)
    if not isinstance(text, str):
        raise Abandoned
    pattern = compile_pattern(text, "i")
    if pattern is None:
        return ERROR
    return any(
        end > start for each in names for start, end, _ in pattern.matches(to_bytes(each), run, every=True)
    )


def _outside_names(expr: Expr, ad: ClassAd, run: Evaluation) -> list[str]:
    names: dict[str, str] = {}
    seen: set[tuple[Expr, int]] = set()
    pending = [(expr, ad)]
    while pending:
        node, scope = pending.pop()
        if (node, id(scope)) in seen:
            continue
        seen.add((node, id(scope)))
        run.spend(1)
        if isinstance(node, nodes.Record) and isinstance(nested := run.value_of(node, scope), ClassAd):
            scope = nested
        if not isinstance(node, _NAMES):
            pending += [(child, scope) for child in reversed(nodes.children(node))]
        elif found := _definition(node, scope, run):
            pending.append((found[1].expr, found[0]))
        elif (text := _outside_name(node, scope, run)) is not None:
            names.setdefault(fold_case(text), text)
    ordered = sorted(names.values(), key=lambda text: (len(text), fold_case(text)))
    return [text[len("target.") :] if fold_case(text).startswith("target.") else text for text in ordered]


def _outside_name(
    node: nodes.Reference | nodes.RootReference | nodes.Select, ad: ClassAd, run: Evaluation
) -> str | None:
    if isinstance(node, nodes.Select) and run.value_of(node.base, ad) is UNDEFINED:
        return display(node)
    return node.name if run.implicit(ad, node.key) is UNDEFINED else None
