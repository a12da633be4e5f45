"""Functions that control evaluation, such as `ifThenElse` and `eval`."""

from classads.ad import ClassAd
from classads.errors import ParseError
from classads.functions.conversions import to_string
from classads.functions.registry import function, lazy, shorthand
from classads.nodes import Conditional, Expr
from classads.parser import parse
from classads.scopes import Evaluation
from classads.values import ERROR, Value

# Parsing a character can cost as much as evaluating this many nodes.
_STEPS_PER_PARSED_CHARACTER = 10


@shorthand("ifThenElse")
def if_then_else(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return Conditional(condition, then, otherwise)


@lazy("eval")
def evaluate_text(ad: ClassAd, run: Evaluation, argument: Expr) -> Value:
    text = to_string(run.force(run.value_of(argument, ad)))
    if not isinstance(text, str):
        return ERROR
    run.spend(len(text) * _STEPS_PER_PARSED_CHARACTER)
    try:
        expr = parse(text)
    except ParseError:
        return ERROR
    return run.value_of(expr, ad)


@function("debug")
def debug(value: Value) -> Value:
    return value
