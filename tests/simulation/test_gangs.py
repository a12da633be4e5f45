from tests.simulation.scenario import gang, job, simulate, static, stays


def test_a_gang_gives_up_after_its_schedule_timeout_and_not_before():
    patient, hasty = (f"Replicas = 2; ScheduleTimeout = {seconds}" for seconds in (500, 50))
    run = simulate(
        static(2), job("a", 0, 100), gang("patient", 1, 1000, patient), gang("hasty", 2, 10, hasty)
    )
    assert (stays(run, "patient"), stays(run, "hasty")) == ([(100, 1100)] * 2, [])
    assert [(group.reason, len(group.jobs)) for group in run.unfinished] == [("unavailable", 2)]


def test_a_role_holds_its_slots_until_those_that_it_starts_after_have_finished():
    roles = """[ Name = "fetch"; Ready = false ], [ Name = "serve"; StartsAfter = { "fetch" }; Ready = Up ],
               [ Name = "work"; StartsAfter = { "serve" }; SimulatedRuntime = 50 ]"""
    run = simulate(static(3), gang("ml", 0, 100, f"Roles = {{ {roles} }}"))
    assert stays(run, "ml") == [(0, 100), (0, 150), (0, 200)]


def test_a_broken_gang_frees_its_slots_after_its_termination_delay():
    second_slot_closes = """
    SLOT2_START = time() < 1800000100 || time() >= 1800000500
    SLOT2_PREEMPT = time() >= 1800000100 && time() < 1800000500
    NEGOTIATOR_INTERVAL = 10
    """
    run = simulate(static(2) + second_slot_closes, gang("ml", 0, 1000, "Replicas = 2; TerminationDelay = 60"))
    assert stays(run, "ml") == [(0, 100), (0, 161), (501, 1501), (501, 1501)]  # cycles from 161 on


def test_a_gang_ends_with_the_member_that_ends_it():
    roles = '[ Name = "chief"; EndsGang = true; SimulatedRuntime = 100 ], [ Name = "server" ]'
    run = simulate(static(2), gang("ml", 0, 5000, f"Roles = {{ {roles} }}"))
    assert (stays(run, "ml"), list(run.unfinished)) == ([(0, 100), (0, 103)], [])


def test_a_gang_that_restarts_whole_stops_its_other_members_when_one_loses_its_slot():
    second_slot_closes = """
    SLOT2_START = time() < 1800000100
    SLOT2_PREEMPT = time() >= 1800000100
    """
    rule = 'Replicas = 2; TerminationDelay = 600; OnMemberFailure = "restart"'
    run = simulate(
        static(3) + second_slot_closes + "NEGOTIATOR_PRE_JOB_RANK = -SlotID", gang("ml", 0, 1000, rule)
    )
    assert stays(run, "ml") == [(0, 100), (0, 100), (100, 1100), (100, 1100)]
