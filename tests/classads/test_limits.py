"""Large expressions work; ruinous ones are refused."""

import pytest

from classads import ERROR, ParseError, evaluate
from classads.limits import MAX_EXPRESSION_LENGTH, MAX_NESTING, MAX_PATTERN_SUBJECT, MAX_TOKENS
from classads.parser import parse


def ladder(first, step, rungs):
    """An ad in which each attribute is `step` of the one before, written @, up to `top`."""
    body = "; ".join(f"a{rung + 1} = {step.replace('@', f'a{rung}')}" for rung in range(rungs))
    return f"[a0 = {first}; {body}; top = a{rungs}]"


def test_chains_of_thousands_of_terms_work():
    sites = " || ".join(f'Site == "s{number}"' for number in range(3000))
    assert evaluate(sites, {"Site": "s2999"}) is True
    assert str(parse(sites)) == sites
    assert evaluate(" + ".join(["a"] * 3000), {"a": 2}) == 6000


@pytest.mark.parametrize(
    ("opening", "closing"), [("(", ")"), ("int(", ")"), ("ifThenElse(false,0,", ")"), ("false ? 0 : ", "")]
)
def test_nesting_works_up_to_its_limit(opening, closing):
    deepest = opening * (MAX_NESTING - 1) + "1" + closing * (MAX_NESTING - 1)
    assert evaluate(deepest) == 1
    assert str(parse(deepest)) == deepest
    with pytest.raises(ParseError, match="nested more than 400 levels"):
        parse(opening + deepest + closing)


@pytest.mark.parametrize(
    ("piece", "count", "message"),
    [
        (" ", MAX_EXPRESSION_LENGTH + 1, "longer than"),
        ("(", MAX_TOKENS + 1, "more than 200,000"),
        ('"\\', 200_000, "never closed"),
        ("'\\", 200_000, "never closed"),
    ],
)
def test_huge_text_is_refused(piece, count, message):
    with pytest.raises(ParseError, match=message):
        parse(piece * count)


def test_references_work_up_to_their_limit():
    assert evaluate("top", ladder("0", "@ + 1", 190)) == 190
    assert evaluate("top", ladder("0", "@ + 1", 1000)) is ERROR


@pytest.mark.parametrize(
    ("first", "step"),
    [
        ("1", "@ + @"),
        ("1", "{@, @}"),
        ('"x"', "strcat(@, @)"),
        ('"x"', "string(split(@))"),
        ('"xx"', 'replaceAll(".", @, @)'),
        ("1", 'eval("@") + eval("@")'),
        ("1", 'regexp("(a+)+$", "aaaaaaaaaaaaaaaab") + @ + @'),
    ],
)
def test_exponential_work_is_an_error(first, step):
    assert evaluate("top", ladder(first, step, 3)) is not ERROR
    assert evaluate("top", ladder(first, step, 60)) is ERROR


def test_an_expression_that_evaluates_itself_is_an_error():
    assert evaluate("eval(code)", {"code": "eval(code)"}) is ERROR


@pytest.mark.parametrize("length", [40, 20_000])
@pytest.mark.parametrize("setting", ["", "(*LIMIT_MATCH=4000000000)"])
def test_a_runaway_pattern_is_an_error(setting, length):
    assert evaluate(f'regexp("{setting}(a+)+$", text)', {"text": "a" * length + "b"}) is ERROR


def test_ordinary_patterns_work_on_long_text():
    ad = {"text": "key=" + "a" * 30_000}
    assert evaluate('regexp("^.*key.*$", text) && !regexp("^.*lock", text)', ad) is True
    assert evaluate('regexps("^.*(k.y)", text, "\\\\1")', ad) == "key"
    assert evaluate('regexp("a", text)', {"text": "a" * (MAX_PATTERN_SUBJECT + 1)}) is ERROR
