"""What a table reads, remembers and spares itself."""

import tracemalloc
from random import Random

import pytest

from classads import ERROR, UNDEFINED, ClassAd
from classads.columns import memo, rowwise, work_limit
from classads.columns.table import Table
from classads.formats.reading import read
from classads.parser import parse
from classads.scalar import evaluate
from classads.values import is_true
from tests.shared import SHARED, needs_shared

JOB = ClassAd({"RequestCpus": 2, "Owner": "alice", "GlobalJobId": "ap#1.0"})


def slots(text, count=100):
    return [ClassAd(text.replace("#", str(row))) for row in range(count)]


def values(column):
    return [column.value(row) for row in range(len(column))]


@pytest.fixture
def scalar_runs(monkeypatch):
    """The expressions that the table hands to the scalar evaluator."""
    runs = []

    def counted(expr, *arguments, **options):
        runs.append(expr)
        return evaluate(expr, *arguments, **options)

    monkeypatch.setattr(rowwise, "evaluate", counted)
    return runs


@pytest.mark.parametrize(
    "start",
    [
        "Cpus > 500 && GlobalJobId != Owner",
        "Cpus < 500 || GlobalJobId != Owner",
        "ifThenElse(Cpus > 500, GlobalJobId, false)",
        "Cpus ?: GlobalJobId",
        "Cpus < 50 && (Cpus > 60 && GlobalJobId != Owner)",
    ],
)
def test_nothing_is_read_behind_a_guard_that_no_row_passes(start):
    reads = set()
    Table(slots(f"[ Cpus = #; Start = {start} ]"), now=0).attribute("Start", JOB, reads)
    assert reads == set()


def test_a_guard_that_an_update_opens_lets_the_read_through():
    table, reads = Table(slots("[ Cpus = #; Start = Cpus > 500 && Owner == Nobody ]"), now=0), set()
    table.attribute("Start", JOB)
    table.update(3, {"Cpus": 501})
    assert table.attribute("Start", JOB, reads).value(3) is UNDEFINED
    assert reads == {"owner", "nobody"}
    assert table.rows_read == {"start", "cpus", "owner", "nobody"}


def test_jobs_that_agree_on_what_was_read_share_one_column_and_its_arrays():
    table, reads = Table(slots("[ Cpus = #; Memory = 1; Start = RequestCpus <= Cpus ]"), now=0), set()
    first = table.attribute("Start", JOB)
    table.update(0, {"Memory": 2})
    again = table.attribute("Start", JOB.updated({"Owner": "bob"}), reads)
    assert again is first
    assert again.is_true() is first.is_true()
    assert reads == {"requestcpus"}


def test_a_column_never_changes():
    table = Table(slots("[ Cpus = # ]", 3), now=0)
    before = table.attribute("Cpus").numbers(0.0)
    table.update(1, {"Cpus": 9})
    assert table.attribute("Cpus").numbers(0.0).tolist() == [0, 9, 2]
    assert before.tolist() == [0, 1, 2]
    assert not before.flags.writeable


def test_an_earlier_overlay_shows_through_the_gaps_of_a_later_one():
    table = Table(slots("[ Cpus = # ]", 3), now=0)
    table.overlay("Prio", [0, -1, 0], [1.5])
    table.overlay("Prio", [0, -1, -1], [7.0])
    assert values(table.attribute("Prio")) == [7.0, UNDEFINED, 1.5]


def test_expressions_that_differ_only_in_literals_need_no_scalar_runs(scalar_runs):
    table = Table(slots('[ Start = RequestCpus < # && member(Owner, {"u#", "alice"}) ]', 500), now=0)
    assert table.attribute("Start", JOB).is_true().sum() == 497
    assert scalar_runs == []


def test_the_scalar_evaluator_runs_once_for_like_rows_and_again_only_for_changed_ones(scalar_runs):
    ads = [ClassAd({"Version": f"v {row % 4}", "Cpus": row}) for row in range(100)]
    table, major = Table(ads, now=0), parse("split(Version)[1]")
    table.evaluate(major)
    assert len(scalar_runs) == 4
    table.update(5, {"Version": "v 9", "Cpus": 0})
    assert table.evaluate(major).value(5) == "9"
    assert len(scalar_runs) == 5


def test_the_next_cycle_keeps_what_it_knew_of_the_same_ads(scalar_runs):
    ads = slots('[ Name = "slot #" ]')
    table, number = Table(ads, now=0), parse("int(split(Name)[1]) + time()")
    table.evaluate(number)
    scalar_runs.clear()
    table.advance([ClassAd({"Name": "slot 500"}), *ads[2:]], now=1000)
    assert values(table.evaluate(number)) == [1500, *range(1002, 1100)]
    assert sorted(map(str, scalar_runs)) == ["split(Name)[1]"]


def test_random_differs_by_row_and_by_call_and_follows_the_seed():
    def draws(seed):
        table = Table(slots("[ Rank = 1 + random() ]", 20), now=0, seed=seed)
        return values(table.attribute("Rank")) + values(table.attribute("Rank"))

    assert len(set(draws(1))) == 40
    assert draws(1) == draws(1) != draws(2)


def doubling(base, times):
    """An ad whose `a0` costs twice as much with each further attribute."""
    doubles = {f"a{level}": parse(f"a{level + 1} + a{level + 1}") for level in range(times)}
    return ClassAd(doubles | {f"a{times}": parse(base)})


def test_work_past_the_limit_is_error_here_too_and_is_not_repeated_for_every_row(scalar_runs, monkeypatch):
    monkeypatch.setattr(work_limit, "MAX_COLUMN_STEPS", 1)
    job = doubling(f'TARGET.Cpus + size("{"x" * 16_000}")', times=15)
    column = Table(slots("[ Cpus = # ]"), now=0).evaluate_from(job, parse("a0"))
    assert values(column) == [ERROR] * 100
    assert len(scalar_runs) == 1


def test_a_runaway_pattern_is_not_tried_on_every_row(monkeypatch):
    monkeypatch.setattr(work_limit, "MAX_COLUMN_STEPS", 1)
    names = ["a" * 40 + "!", "a"]
    table = Table([ClassAd({"Name": name}) for name in names], now=0)
    assert table.evaluate(parse('regexp("^(a+)+$", Name)')).value(1) is ERROR


def test_a_table_without_rows_gives_empty_arrays():
    column = Table([], now=0).attribute("Start", JOB)
    assert column.is_true().size == column.numbers(0.0).size == column.codes()[0].size == 0


def test_what_is_remembered_is_bounded(monkeypatch):
    monkeypatch.setattr(memo, "_BASE_BYTES", 0)
    table = Table(slots("[ Cpus = #; Rank = Cpus * Id ]", 1000), now=0)
    tracemalloc.start()
    for number in range(1500):
        table.attribute("Rank", ClassAd({"Id": number})).numbers(0.0)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1500 * 8000 / 3


@needs_shared
@pytest.mark.parametrize(("project", "accepting"), [({"ProjectName": "Example"}, 83), ({}, 0)])
def test_ospool_slots_want_a_project_name(project, accepting):
    ads, now = read(SHARED / "real" / "ads" / "ospool-2026-slots.ads.gz"), 1783286400
    job = ClassAd({"RequestCpus": 1, "RequestMemory": 512, "RequestDisk": 1024, **project})
    one_by_one = [is_true(evaluate(ad.expr("Requirements"), ad, job, now)) for ad in ads]
    assert sum(one_by_one) == accepting
    assert Table(ads, now).attribute("Requirements", job).is_true().tolist() == one_by_one


def test_one_runaway_row_is_evaluated_once_and_the_others_stay_in_columns(scalar_runs):
    runaway = doubling(f'TARGET.Need + size("{"x" * 16_000}")', times=15).updated({"Fits": parse("a0 > 0")})
    table = Table([runaway, *slots("[ Size = #; Fits = TARGET.Need <= Size ]")], now=0)

    columns = [table.attribute("Fits", ClassAd({"Need": need})) for need in range(3)]

    assert [(column.value(0), column.is_true().sum()) for column in columns] == [
        (ERROR, 100),
        (ERROR, 99),
        (ERROR, 98),
    ]
    assert len(scalar_runs) == 1


def test_a_runaway_in_the_other_ad_is_evaluated_once_and_is_not_held_against_the_rows(scalar_runs):
    runaway = doubling(f'TARGET.Size + size("{"x" * 16_000}")', times=15).updated({"Need": parse("a0")})
    table = Table(slots("[ Size = #; Fits = TARGET.Need <= Size ]"), now=0)

    assert values(table.attribute("Fits", runaway)) == [ERROR] * 100
    assert len(scalar_runs) == 1
    assert table.attribute("Fits", ClassAd({"Need": 10})).is_true().sum() == 90


def test_conjunctions_of_a_few_kinds_of_clause_need_no_scalar_call(scalar_runs):
    rng, other = Random(1), ClassAd({"Need": 100, "Name": "n7"})
    clauses = ("TARGET.Need < {}", 'TARGET.Name != "n{}"', "(Odd || TARGET.Need > {})", "Odd", "1 / Odd + {}")
    texts = (" && ".join(rng.sample(clauses, 3)).replace("{}", str(row)) for row in range(300))
    ads = [ClassAd(f"[ Odd = {rng.choice((0, 1, 'undefined'))}; Fits = {text} ]") for text in texts]

    column = Table(ads, now=0).attribute("Fits", other)

    assert not scalar_runs
    assert [column.value(row) for row in range(300)] == [evaluate(parse("Fits"), ad, other) for ad in ads]


def test_rows_are_always_rejected_only_by_clauses_that_read_nothing_which_differs():
    rules = "Start = Id % 2 == 0 && TARGET.Owner isnt undefined; Requirements = Start && Cpus > 5 && Warm > 0"
    table, reads = Table(slots(f"[ Id = #; Cpus = #; {rules} ]", 20), now=0), set()
    table.overlay("Warm", [0] * 20, [0])
    assert not table.attribute("Requirements", JOB).is_true().any()

    denied = table.always_rejected("requirements", JOB, ["cpus"], reads)

    assert denied.tolist() == [row % 2 == 1 for row in range(20)]
    assert reads >= {"owner"}
