"""A result is right until the horizon that its table gives, and the horizon is far for the usual rules."""

from math import inf
from random import Random

from classads.ad import ClassAd
from classads.columns.table import Table
from classads.parser import parse

NOW = 1000
JOB = ClassAd("[ Hours = 7; Age = time() - 990 ]")


def sum_of(rng):
    terms = (
        "time()",
        "CurrentTime",
        "Closes",
        "TARGET.Hours",
        "TARGET.Age",
        "2.5",
        "1000",
        "(time() % 9)",
        "Absent",
    )
    return rng.choice(terms) + "".join(rng.choice("+-") + rng.choice(terms) for _ in range(rng.randrange(3)))


def rule(rng, depth=2):
    if not depth or rng.random() < 0.3:
        return f"({sum_of(rng)} {rng.choice(('<', '<=', '>', '>=', '=='))} {sum_of(rng)})"
    form = rng.choice(
        ("({} && {})", "({} && {})", "({} || {})", "(!{} && {})", "({} ? {} : true)", "({} =!= {})")
    )
    return form.format(rule(rng, depth - 1), rule(rng, depth - 1))


def judged(text, closes, now):
    table = Table([ClassAd({"Closes": each, "Start": parse(text)}) for each in closes], now)
    with table.recording() as basis:
        return table.attribute("Start", JOB).is_true().tolist(), basis


def test_nothing_changes_before_the_horizon():
    rng, lasting = Random(1), 0
    for _ in range(400):
        text, closes = rule(rng), [NOW + rng.choice((-9, 0, 12, 20, 31.5)) for _ in range(9)]
        before, basis = judged(text, closes, NOW)
        changes_at, rises_at = basis.until(), basis.until(unless_it_turns_true="start")
        lasting += NOW + 1 < changes_at < inf
        for now in (NOW + wait for wait in (1, 4, 5, 11, 12, 13, 20, 40) if NOW + wait < rises_at):
            after, _ = judged(text, closes, now)

            assert after == before or now >= changes_at, text
            assert not any(new and not old for old, new in zip(before, after, strict=True)), text
    assert lasting


def test_a_deadline_lasts_until_the_clock_crosses_it_and_never_turns_true_again():
    _, basis = judged("Closes > 0 && time() + TARGET.Hours < Closes", [900, 1500, *[2000] * 8], NOW)

    assert (basis.until(), basis.until(unless_it_turns_true="start")) == (1493, inf)
