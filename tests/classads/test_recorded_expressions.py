"""Every expression whose answer was recorded from HTCondor 25.14.1."""

import gzip
import json
from collections import defaultdict

import pytest

import classads
from classads.parser import parse
from classads.unparser import display
from tests.classads.recorded import as_recorded
from tests.shared import DATA

pytestmark = pytest.mark.usefixtures("utc")  # the zone of the recordings

# Accidents of HTCondor that docs/reference/classads.md lists as not copied.
QUIRKS_LEFT_OUT = {"sum(TL)", "member(10, TL)", "unparse(Nest)", "unresolved(Req)"}

TOPICS = defaultdict(list)
with gzip.open(DATA / "classads" / "expressions.jsonl.gz", "rt", encoding="utf-8") as lines:
    for recorded in map(json.loads, lines):
        if not ("quirk" in recorded and recorded["expr"] in QUIRKS_LEFT_OUT):
            TOPICS[recorded["topic"]].append(recorded)


def answer(case):
    try:
        unparsed = display(parse(case["expr"]))
    except classads.ParseError:
        return {"type": "syntax-error", "value": None, "unparsed": None}
    value = classads.evaluate(case["expr"], case.get("my"), case.get("target"))
    return {**as_recorded(value), "unparsed": unparsed}


@pytest.mark.parametrize("topic", TOPICS)
def test_answers_as_htcondor_did(topic):
    for case in TOPICS[topic]:
        assert answer(case) == {key: case.get(key) for key in ("type", "value", "unparsed")}, case["expr"]
