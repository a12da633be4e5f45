from datetime import UTC, datetime, timedelta
from random import Random

import pytest

import classads
from classads import ERROR, UNDEFINED, ClassAd
from classads.functions.registry import builtins, lookup
from classads.parser import parse
from classads.scalar import NamesRead, evaluate
from tests.shared import DATA, SHARED, needs_shared

pytestmark = pytest.mark.usefixtures("utc")


def reads_of(text, my, target):
    reads = NamesRead()
    evaluate(parse(text), ClassAd(my), ClassAd(target), now=0, reads=reads)
    return reads


def test_results_are_plain_python_values():
    values = classads.evaluate('{a, {"b"}, absTime(60), relTime(60), nothing, 1/0}', {"a": 1.5})
    assert values == [
        1.5,
        ["b"],
        datetime(1970, 1, 1, 0, 1, tzinfo=UTC),
        timedelta(minutes=1),
        UNDEFINED,
        ERROR,
    ]
    assert type(values) is list


def test_changing_a_result_changes_no_later_one():
    evaluate(parse("{1, 2}")).append(3)
    assert evaluate(parse("{1, 2}")) == [1, 2]


def test_every_clock_reads_the_given_time():
    clocks = '{time(), CurrentTime, TARGET.CurrentTime, int(absTime()), int(dayTime()), eval("time()")}'
    assert classads.evaluate(clocks, {}, {}, now=4000) == [4000] * 6
    assert classads.evaluate("formatTime()", now=0) == "Thu Jan  1 00:00:00 1970"


def test_random_numbers_follow_the_given_generator():
    def draw(seed):
        return evaluate(parse("{random(), random(1000000)}"), rng=Random(seed))

    assert draw(1) == draw(1) != draw(2)


def test_reads_are_the_names_really_looked_up():
    slot = '[Start = (Open || TARGET.Guarded) && eval(strcat("Has", Kind)) =!= Absent; Open = true]'
    reads = reads_of("Start", slot, '[Kind = "Gpu"; Guarded = 1]')
    assert reads.my == {"start", "open", "kind", "hasgpu", "absent"}
    assert reads.target == {"kind", "hasgpu", "absent"}
    assert not reads.clock
    assert not reads.random


def test_reads_note_whole_ads_the_clock_and_random_numbers():
    reads = reads_of("size(string(TARGET)) + CurrentTime + random()", "[]", "[a = 1; b = 2]")
    assert reads.target == {"a", "b"}
    assert reads.clock
    assert reads.random


def test_a_nested_ad_keeps_its_surroundings_until_it_is_matched():
    role = classads.evaluate("[Wants = Size * TARGET.Cpus; Own = Own]", {"Size": 3}, {"Cpus": 2})
    assert dict(role) == {"Wants": 6, "Own": UNDEFINED}
    assert classads.evaluate("Wants", role, {"Cpus": 5, "Size": 10}) == 50


def test_a_list_that_holds_itself_ends():
    assert classads.evaluate("a", "[a = {1, a}]") == [1, [1, UNDEFINED]]


def test_pure_functions_apply_to_plain_values():
    substr = lookup("substr")
    assert substr.pure
    assert [substr.call("abc", 1), substr.call("abc"), substr.call("abc", True)] == ["bc", ERROR, ERROR]
    assert not any(lookup(name).pure for name in ("time", "random", "eval", "ifthenelse", "countmatches"))


def test_the_manual_names_every_function():
    manual = (DATA.parents[1] / "docs/reference/classads.md").read_text(encoding="utf-8")
    assert [function.name for function in builtins().values() if f"`{function.name}" not in manual] == []


@needs_shared
def test_most_ospool_slots_accept_a_small_job_with_a_project():
    slots = classads.read(SHARED / "real" / "ads" / "ospool-2026-slots.ads.gz")
    job = ClassAd({"RequestCpus": 1, "RequestMemory": 512, "RequestDisk": 1024})

    def accepting(job):
        return sum(classads.evaluate("Requirements", slot, job, now=1783286400) is True for slot in slots)

    assert accepting(job.updated({"ProjectName": "demo"})) == 83
    assert accepting(job) == 0
