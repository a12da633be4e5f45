"""What is expected here is what condor_q 25.14.1 printed."""

import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.cli.views.fields import AutoFormat, formatted

JOB = ClassAd('[ClusterId = 1; ProcId = 0; Owner = "alice"; RequestMemory = 64 * 2; QDate = 1798178160]')


@pytest.mark.parametrize(
    ("modifiers", "text"),
    [
        ("", "alice 0.5 undefined\n"),
        ("j", "1.0 alice 0.5 undefined\n"),
        ("jl", "ID = 1.0 Owner = alice ProcId+0.5 = 0.5 Nope = undefined\n"),
        ("V", '"alice" 0.5 undefined\n'),
        ("r", '"alice" ProcId + 0.5 undefined\n'),
        (",", "alice, 0.5, undefined\n"),
        ("t", "alice\t0.5\tundefined\n"),
        ("n", "alice\n 0.5\n undefined\n"),
        ("g", "\nalice0.5undefined\n"),
        ("lng", "\nOwner = alice\nProcId+0.5 = 0.5\nNope = undefined\n"),
    ],
)
def test_modifiers(modifiers, text):
    assert AutoFormat(modifiers, ("Owner", "ProcId+0.5", "Nope")).records([JOB]) == [text]


def test_values_of_every_type():
    expressions = ("1.0", "1e20", "1/3.0", "[a=1]", "1/0", '{1,"a"}', "ProcId==0", "true")
    assert AutoFormat("", expressions).records([JOB]) == [
        '1.0 1E+20 0.3333333333333333 [ a = 1 ] error { 1,"a" } true true\n'
    ]


@pytest.mark.usefixtures("utc")
@pytest.mark.parametrize(
    ("pattern", "expression", "text"),
    [
        (r"%s\n", "Owner", "alice\n"),
        ("%-8s|", "Owner", "alice   |"),
        ("%5d|", "2.7", "    2|"),
        ("%.2f|", "ProcId", "0.00|"),
        ("%s|", "ProcId", "0|"),
        ("%d|", "true", "1|"),
        ("%x|", "255", "ff|"),
        ("%ld|", "3", "3|"),
        ("%v|", "Nope", "undefined|"),
        ("%V|", "Owner", '"alice"|'),
        ("%T", "100", "  0+00:01:40"),
        ("%Y", "QDate", "12/25 05:56"),
        (r"no\n", "Nope", "no\n"),
        ("%d|", "Owner", ""),
        ("x%sy", "Nope", ""),
        ("%s|", "1/0", ""),
    ],
)
def test_printf_patterns(pattern, expression, text):
    assert formatted(pattern, expression, JOB) == text


def test_a_value_cannot_add_a_line_or_steer_the_terminal():
    ad = ClassAd({"Note": "a\nb\x1b[2J"})
    assert AutoFormat("", ("Note",)).records([ad]) == ["a\\nb\\x1b[2J\n"]
    assert "\x1b" not in formatted("%s", "Note", ad)


@pytest.mark.parametrize("words", [[":z", "Owner"], [":j"]])
def test_a_bad_autoformat_is_refused(words):
    with pytest.raises(InputError, match="-af"):
        AutoFormat.from_words(words)


@pytest.mark.parametrize("pattern", ["%n", "%", "%99999999999s"])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(InputError, match="-format cannot print"):
        formatted(pattern, "Owner", JOB)
