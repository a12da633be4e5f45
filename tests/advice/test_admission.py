import threading

import pytest

from classads.parser import parse
from negotiator.advice.admission import assess
from negotiator.advice.demand import template_demand
from negotiator.advice.time_limit import within
from negotiator.advice.what_if import Trial
from negotiator.cycle.gang_search.problem import NoPlacement
from negotiator.cycle.gangs import problem
from negotiator.model.snapshot import Snapshot
from policies.admission import Admission
from policies.loading import load_text
from tests.advice.scenario import GB, admit, busy_part, node, says, template
from tests.cycle.gangs.world import gang, members, racks
from tests.cycle.scenario import FITS, NOW, STOCK, accounts, claimed, decide, jobs, slot, slots


def pipeline(width, cpus=1, gpus=1):
    """Two small coordinators, and a worker, a writer and a mailbox for each lane."""
    return [
        gang(f"""Roles = {{
            [ Name = "lead"; RequestCpus = 0.1; RequestMemory = 0 ],
            [ Name = "ledger"; RequestCpus = 0.1; RequestMemory = 128 ],
            [ Name = "worker"; Replicas = {width}; RequestCpus = {cpus}; RequestGpus = {gpus} ],
            [ Name = "writer"; Replicas = {width}; RequestCpus = 0.1; RequestMemory = 1024 ],
            [ Name = "mailbox"; Replicas = {width}; RequestCpus = 0; RequestMemory = 1 ] }}""")
    ]


def workers(count, gpus=1):
    return [gang(f"Replicas = {count}; RequestGpus = {gpus}")]


WIDE_AND_DEEP = jobs("ann", cpus=8, RequestMemory=8 * GB)
TWO_OF_EIGHT = [template("gpu", 8, 4, gpus=1), *(node(name, 4, gpus=1, SlotTemplate="gpu") for name in "ab")]


@pytest.mark.parametrize(
    ("pool", "ads", "verdict", "reason", "fix"),
    [
        ([node("a", 9, gpus=8)], pipeline(8), "allow", "fits now", None),
        ([node("a", 8.9, gpus=8)], pipeline(8), "reject", "9 CPUs", "at most 7 replicas of role writer"),
        ([node("a", 9, gpus=7)], pipeline(8), "reject", "8 GPUs", "at most 7 replicas of role worker"),
        ([node("a", 16, 8, gpus=8)], pipeline(8), "reject", "memory", "at most 7 replicas of role writer"),
        ([node("a", 32)], pipeline(8), "reject", "GPU", "Add "),
        (
            [node("a", 32, gpus=4)],
            pipeline(8),
            "reject",
            "have 4, 4 short",
            "at most 4 replicas of role worker",
        ),
        ([node("a", 8)], [gang("Replicas = 20")], "reject", "20 CPUs", "at most 8 replicas"),
        ([node("a", 8, 4), node("b", 4, 8)], WIDE_AND_DEEP, "reject", "No one slot", "at most 4096 MB"),
        ([node("a", 8, 4), node("b", 4, 8)], WIDE_AND_DEEP, "reject", "No one slot", "at most 4 CPUs"),
        (
            [node("a", 8, 4), node("b", 4, 8)],
            WIDE_AND_DEEP,
            "reject",
            "never",
            "Add 1 slot with 8 CPUs and 8192 MB",
        ),
        ([node("a", 6, gpus=2), busy_part("a", 2, 2)], workers(4), "warn", "slots are free", None),
        ([template("cpu", 50, 16)], workers(8), "reject", "GPU", "Add 8 slots with 1 CPU, 1 GPU"),
        (TWO_OF_EIGHT, workers(16), "reject", "have 8, 8 short", "Raise MaxCount to 16"),
        (TWO_OF_EIGHT, workers(16), "reject", "MaxCount", "at most 8 replicas"),
        (
            [template("a", 9, 8, 4), template("b", 9, 4, 8)],
            WIDE_AND_DEEP,
            "reject",
            "No one",
            "at most 4096 MB",
        ),
        (TWO_OF_EIGHT, workers(8), "warn", "grows (gpu has 2 and can add 6)", None),
        (TWO_OF_EIGHT, workers(2), "allow", "fits now", None),
    ],
)
def test_capacity(pool, ads, verdict, reason, fix):
    assessment = admit(pool, ads)

    assert assessment.verdict == verdict
    assert reason in assessment.reasons[0]
    assert says(assessment.fixes, fix) if fix else not assessment.fixes


def test_jobs_that_can_run_one_after_another_are_judged_apart_and_the_worst_verdict_counts():
    steps = jobs("ann", cpus=8) + jobs("ann", cluster=2, RequestMemory=64 * GB)

    assert admit([node("a", 8)], steps).verdict == "warn"
    assessment = admit([node("a", 8)], steps + jobs("ann", 3, cluster=3, cpus=9))
    assert assessment.verdict == "reject"
    assert assessment.fixes[0] == "Job 3.0 (and 2 like it): Ask for at most 8 CPUs."


@pytest.mark.parametrize(("mode", "verdict"), [("strict", "reject"), ("warn", "warn"), ("off", "allow")])
def test_modes(mode, verdict):
    assessment = assess(jobs("ann", cpus=2), Snapshot(slots(1), (), NOW), load_text(""), Admission(mode))

    assert assessment.verdict == verdict
    assert bool(assessment.fixes) == (mode != "off")


GROUPS = "GROUP_NAMES = a\nGROUP_QUOTA_a = 3\n"


@pytest.mark.parametrize("stock", ["", STOCK])
@pytest.mark.parametrize(
    ("ads", "policy", "fixes"),
    [
        ([gang("Replicas = 4", "eve")], "", ["at most 2 replicas", "ceiling of eve@example.org to 4"]),
        (
            [gang('Replicas = 4; AccountingGroup = "a.ann"')],
            GROUPS,
            ["at most 3 replicas", "GROUP_QUOTA_a to 4"],
        ),
        (
            [gang('Replicas = 4; ConcurrencyLimits = "db"')],
            "DB_LIMIT = 2",
            ["at most 2 rep", "DB_LIMIT to 4"],
        ),
        (jobs("ann", ConcurrencyLimits="db:3"), "DB_LIMIT = 2", ["DB_LIMIT to 3"]),
        (
            [gang("Replicas = 4; Pack = { [ By = TARGET.Rack ] }")],
            "",
            ["at most 3 rep", "false in the constraint"],
        ),
        ([gang("Replicas = 9; MinAvailable = 7")], "", ["MinAvailable to at most 6"]),
        (jobs("ann", 7, GangName="g", GangSize=7), "", ["at most 6 replicas"]),
        (jobs("ann", Requirements='TARGET.Rack == "bb"'), "", ['to TARGET.Rack == "b"']),
        (jobs("ann", Requirements="TARGET.Memory > 5000"), "", ["to TARGET.Memory >= 1024"]),
        (jobs("ann", Requirements="TARGET.HasTape && TARGET.Cpus > 0"), "", ["remove TARGET.HasTape."]),
        (jobs("ann", Requirements="TARGET.Memry > 5"), "", ["to TARGET.Memory > 5."]),
        (jobs("ann", cpus=4, RequestMemory=4 * GB), "", ["at most 1 CPU and 1024 MB of memory"]),
    ],
)
def test_limits_requirements_and_topology(ads, policy, fixes, stock):
    assessment = admit(racks(3, 3), ads, stock + policy, memory=accounts(eve={"ceiling": 2}))

    assert assessment.verdict == "reject"
    assert all(says(assessment.fixes, fix) for fix in fixes), assessment.fixes


def starting(rule, **attributes):
    return [
        slot(
            "slot1@a",
            Requirements=f"Start && {FITS}",
            Start=parse(rule),
            EnteredCurrentState=NOW,
            **attributes,
        )
    ]


@pytest.mark.parametrize(
    ("pool", "ads", "policy"),
    [
        ([], jobs("ann", cpus=64), ""),
        (starting('TARGET.Owner == "cms" || LastHeardFrom - EnteredCurrentState > 600'), jobs("ann"), ""),
        (starting("time() - RoomFreedAt >= 600"), [gang("Replicas = 1")], ""),
        (starting("!Daytime", Daytime=parse("ClockMin < 1200"), ClockMin=600), jobs("ann"), ""),
        (starting("ifThenElse(ClockDay == 0, true, false)", ClockDay=3), jobs("ann"), ""),
        (starting("KeyboardIdle > 900", KeyboardIdle=0), jobs("ann"), ""),
        (starting("true", Night=parse("time() % 86400 < 9")), jobs("ann", Requirements="Night"), ""),
        (slots(1), jobs("ann", Requirements=f"time() > {NOW + 10**7}"), ""),
        (slots(1), jobs("ann", QDate=NOW), "NEGOTIATOR_JOB_CONSTRAINT = time() - QDate > 60"),
        (slots(1, State="Drained", Requirements=False), jobs("ann"), ""),
        ([claimed(slot("slot1@a", Requirements=False), "bob", State="Preempting")], jobs("ann"), ""),
        (
            [claimed(slot("slot1@a"), "bob", ConcurrencyLimits="db")],
            jobs("ann", ConcurrencyLimits="db"),
            "DB_LIMIT=1",
        ),
        (slots(1), jobs("ann", GangName="g", GangSize=2), ""),
        ([node("a", 8)], jobs("ann", Requirements="TARGET.Cpus <= 2"), ""),
        ([node("a", 8)], [gang('Roles = { [ Name = "a" ], [ Name = "b"; Requirements = Cpus < 3 ] }')], ""),
        ([node("a", 8)], jobs("ann", Requirements="TARGET.Cpus == 3 && TARGET.Memory > 5000"), ""),
        ([node("a", 8, TotalSlotCpus=8, Requirements="Cpus < TotalSlotCpus")], jobs("ann"), ""),
        ([node("a", 8)], [jobs("ann")[0].updated({"RequestCpus": parse(f"time() > {NOW} ? 4 : 64")})], ""),
        ([template("t", 100_000, 1)], [gang("Replicas = 40; Pack = { [ By = TARGET.Rack ] }")], ""),
        ([template("t", 100_000, 1)], jobs("ann", Requirements='TARGET.Arch == "X86_64"'), ""),
        (
            [template("t", 100_000, 1)],
            [gang('Replicas = 8; AccountingGroup = "a.ann"')],
            "GROUP_NAMES = a\nGROUP_QUOTA_DYNAMIC_a = 0.01",
        ),
    ],
)
def test_what_could_run_is_never_rejected(pool, ads, policy):
    assert admit(pool, ads, policy).verdict == "warn"


def test_a_start_delay_does_not_excuse_a_job_that_is_too_big():
    assessment = admit(starting("time() - EnteredCurrentState > 600"), jobs("ann", cpus=2))

    assert (assessment.verdict, assessment.fixes[0]) == ("reject", "Ask for at most 1 CPU.")


@pytest.mark.parametrize(
    ("pool", "requirements", "ending"),
    [
        ([node("a", 8)], "TARGET.Cpus > 0 && TARGET.Cpus == 9", ". No slot meets TARGET.Cpus == 9."),
        (slots(1), "TARGET.Memory < 1000", ". No slot meets TARGET.Memory < 1000."),
        (starting("!isUndefined(TARGET.Project)"), "true", ". It fails !isUndefined(TARGET.Project)."),
    ],
)
def test_a_rejection_names_the_clause(pool, requirements, ending):
    assessment = admit(pool, jobs("ann", Requirements=requirements))

    assert assessment.verdict == "reject" and assessment.reasons[0].endswith(ending)


def test_a_search_that_reached_its_bound_only_warns(monkeypatch):
    monkeypatch.setattr(problem, "place_with_affinity", lambda *_: NoPlacement(None, gave_up=True))

    assessment = admit(slots(1), [gang("Replicas = 2")])

    assert assessment.verdict == "warn" and "step bound" in assessment.reasons[0]


def test_an_elastic_gang_fits_with_its_minimum_and_a_stock_cycle_fills_a_slot_in_the_end():
    assert admit(slots(2), [gang("Replicas = 5; MinAvailable = 2")]).verdict == "allow"
    assert admit([node("a", 4)], jobs("ann", 4), STOCK).verdict == "allow"


def test_a_search_that_is_late_gives_what_it_has_found():
    release = threading.Event()

    def slow():
        yield "early"
        release.wait()
        yield "late"

    assert within(0.5, slow()) == (["early"], False)
    release.set()


def test_a_search_that_nobody_waits_for_runs_no_further_cycle():
    release, ended, outcomes = threading.Event(), threading.Event(), []
    case = Trial(tuple(jobs("ann")), Snapshot(slots(1), (), NOW), load_text(""))

    def slow():
        try:
            release.wait()
            outcomes.append(case.obstacle())
            yield
        finally:
            ended.set()

    within(0.01, slow())
    release.set()

    assert ended.wait(30) and outcomes == []


@pytest.mark.parametrize(
    ("pool", "ads", "demand"),
    [
        ([template("t", 100_000, 4)], jobs("ann", 10), {"t": 3}),
        ([template("t", 2, 4)], jobs("ann", 10), {"t": 2}),
        ([template("t", 9, 4), node("a", 4, SlotTemplate="t")], jobs("ann", 4), {"t": 0}),
        ([template("t", 9, 4)], jobs("ann", 3, cpus=5), {"t": 0}),
        (TWO_OF_EIGHT, members("Replicas = 5; RequestGpus = 1"), {"gpu": 3}),
        ([template("t", 9, 4)], members("Replicas = 8; Pack = { [ By = TARGET.Rack ] }"), {"t": 2}),
        (
            [template("cpu", 9, 4), template("gpu", 9, 1, gpus=1)],
            jobs("ann", 5) + jobs("bob", 2, cluster=2, RequestGpus=1),
            {"cpu": 2, "gpu": 2},
        ),
    ],
)
def test_demand_for_templates(pool, ads, demand):
    assert template_demand(Snapshot(pool, ads, NOW), load_text(""), decide(pool, ads)) == demand


@pytest.mark.parametrize("name", ["train", "the search reached its step bound", "the empty pool"])
def test_the_name_of_a_gang_does_not_change_the_verdict(name):
    too_big = gang("Replicas = 6").updated({"Name": name})

    assert admit(slots(3), [too_big]).verdict == "reject"
