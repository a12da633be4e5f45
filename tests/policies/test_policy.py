import attrs
import pytest

import policies
from classads.errors import InputError
from classads.parser import parse
from policies import storage
from policies.corrections import Corrections
from policies.groups import GroupConfig
from policies.loading import load_text
from policies.startd import divide
from tests.shared import SHARED, needs_shared


def refusal(text):
    with pytest.raises(InputError) as raised:
        load_text(text, source="site.conf")
    return raised.value


def test_an_empty_file_gives_htcondors_defaults():
    policy = load_text("")

    assert (policy.priority_halflife, policy.default_prio_factor) == (86400, 1000)
    assert (policy.negotiator_consider_preemption, policy.allow_pslot_preemption) == (True, False)
    assert policy.preemption_requirements is parse("false")
    assert (policy.negotiator_slot_constraint, policy.groups, policy.warnings) == (None, (), ())


def test_a_policy_is_frozen():
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        load_text("").priority_halflife = 1


def test_numbers_and_booleans_may_be_expressions_and_the_negotiators_prefix_wins():
    policy = load_text("""
        PRIORITY_HALFLIFE = 5
        negotiator.priority_halflife = 2 * $(HOUR)
        SCHEDD.DEFAULT_PRIO_FACTOR = 7
        ALLOW_PSLOT_PREEMPTION = $(HOUR) > 60
    """)

    assert (policy.priority_halflife, policy.default_prio_factor) == (7200, 1000)
    assert policy.allow_pslot_preemption is True
    assert policy.lookup("DEFAULT_PRIO_FACTOR", "schedd") == "7"


def test_an_emptied_expression_is_gone_but_an_emptied_number_has_its_default():
    policy = load_text("NEGOTIATOR_PRE_JOB_RANK =\nPRIORITY_HALFLIFE = $(UNSET)")

    assert (policy.negotiator_pre_job_rank, policy.priority_halflife) == (None, 86400)


def test_the_pool_size_constraint_answers_to_its_older_name():
    policy = load_text("GROUP_DYNAMIC_MACH_CONSTRAINT = Cpus > 1")

    assert policy.negotiator_slot_poolsize_constraint is parse("Cpus > 1")


@pytest.mark.parametrize(
    ("line", "column", "cause", "fix"),
    [
        ("PRIORITY_HALFLIFE = a day", 21, "not a number", "number from"),
        ("PRIORITY_HALFLIFE = -1", 21, "out of range", "number from"),
        ("PRIORITY_HALFLIFE = 1e999", 21, "not a number", "number from"),
        ("PRIORITY_HALFLIFE = 60 # a minute", 21, "not a number", "line of its own"),
        ("  ALLOW_PSLOT_PREEMPTION = yes", 28, "not a boolean", "True or False"),
        ("PREEMPTION_RANK = 1 + * 2", 23, "PREEMPTION_RANK", ""),
        ("PREEMPTION_RANK = 1 + $(UNSET)", 19, "'1 +'", "macros in it are set"),
        ("GROUP_QUOTA_DYNAMIC_a = 50", 25, "out of range", "from 0 to 1"),
        ("NEGOTIATOR_CORRECTIONS = setle", 26, "not a correction", "settle"),
        ("use POLICY : Always_Run_Job", 1, "no template", "Always_Run_Jobs"),
        ("use POLICY : Preempt_If", 1, "POLICY:Preempt_If", ""),
    ],
)
def test_a_bad_value_is_refused_with_its_place_and_a_fix(line, column, cause, fix):
    error = refusal(f"GROUP_NAMES = a\n{line}")

    assert (error.file, error.line, error.column, error.source_line) == ("site.conf", 2, column, line)
    assert cause in error.cause
    assert fix in (error.fix or "")


def test_knobs_of_other_daemons_may_hold_anything():
    policy = load_text("START = (((\nSCHEDD_INTERVAL = $INT(soon)\nA = $(B)\nB = $(A)")

    assert policy.warnings == ()


def test_groups_come_parents_first_and_inherit_the_pools_switches():
    policy = load_text("""
        GROUP_NAMES = Physics.hep, chemistry Physics
        GROUP_ACCEPT_SURPLUS = true
        GROUP_QUOTA_PHYSICS = 20
        GROUP_QUOTA_DYNAMIC_physics = 0.1
        GROUP_QUOTA_DYNAMIC_physics.hep = 0.5
        GROUP_ACCEPT_SURPLUS_physics.hep = false
        GROUP_AUTOREGROUP_chemistry = true
        GROUP_PRIO_FACTOR_chemistry = 10
    """)

    plain = GroupConfig(
        name="", quota=None, dynamic_quota=None, accept_surplus=True, autoregroup=False, prio_factor=None
    )
    assert policy.groups == (
        attrs.evolve(plain, name="chemistry", autoregroup=True, prio_factor=10),
        attrs.evolve(plain, name="Physics", quota=20),
        attrs.evolve(plain, name="Physics.hep", dynamic_quota=0.5, accept_surplus=False),
    )


def test_a_repeated_or_orphaned_group_is_left_out_with_a_warning():
    policy = load_text("GROUP_NAMES = a, A, b.c")

    assert [group.name for group in policy.groups] == ["a"]
    assert ["A is ignored" in policy.warnings[0], "parent b" in policy.warnings[1]] == [True, True]


def test_a_concurrency_limit_is_its_own_then_its_scopes_then_the_default():
    policy = load_text("""
        MATLAB_LIMIT = 2 + 1
        db.small_LIMIT = 0
        CONCURRENCY_LIMIT_DEFAULT_DB = 5
        CONCURRENCY_LIMIT_DEFAULT = 9
        TIME_LIMIT = CurrentTime > Deadline
    """)

    assert [policy.concurrency_limit(name) for name in ("Matlab", "db.small", "db.big", "time")] == [
        3,
        0,
        5,
        9,
    ]
    assert "line 6: TIME_LIMIT" in policy.warnings[0]


def test_corrections_default_to_all_and_tell_whether_they_were_chosen():
    default, chosen = load_text(""), load_text("NEGOTIATOR.NEGOTIATOR_CORRECTIONS = Fill-Slots, settle")

    assert default.corrections == Corrections(True, True, True, True)
    assert chosen.corrections == Corrections(fill_slots=True, settle=True)
    assert [policy.is_set("NEGOTIATOR_CORRECTIONS") for policy in (default, chosen)] == [False, True]
    assert default.stock().corrections == chosen.stock().corrections == Corrections()


def test_later_files_override_earlier_ones_and_their_local_files_and_variables_override_all(tmp_path):
    (tmp_path / "local").write_text("A = $(A) local\nB = local")
    (tmp_path / "first").write_text(f"A = first\nLOCAL_CONFIG_FILE = {tmp_path}/local")
    (tmp_path / "second").write_text("\nA = $(A) second")

    policy = policies.load(tmp_path / "first", tmp_path / "second", environment={"_CONDOR_B": "variable"})

    assert (policy.lookup("A"), policy.lookup("B")) == ("first local second", "variable")
    assert str(policy.config.definition("a").location) == f"{tmp_path}/second, line 2"


def test_a_stored_policy_needs_neither_its_files_nor_its_environment(tmp_path):
    path = tmp_path / "site.conf"
    path.write_text("""
        DEFAULT_PRIO_FACTOR = $RANDOM_INTEGER(1, 1000000000)
        UID_DOMAIN = $ENV(SITE)
        if $(IsStartd)
          NUM_SLOTS = 2
        endif
    """)
    policy = policies.load(path, environment={"SITE": "north.org", "TOKEN": "hunter2"}).stock()
    path.unlink()

    text = storage.dumps(policy)

    assert storage.loads(text) == policy
    assert storage.loads(text).uid_domain == "north.org"
    assert len(divide(storage.loads(text), cpus=2, memory=100).slots) == 2
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("text", "cause"), [('{"version": 2}', "version 2"), ("[", "damaged"), ("[]", "damaged")]
)
def test_a_newer_or_damaged_stored_policy_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        storage.loads(text)


@needs_shared
def test_real_sites_load_as_far_as_they_do_in_htcondor():
    failures = {}
    for path in sorted((SHARED / "real/configs").iterdir()):
        if path.stem == "uwcs-desktop-policy":
            continue
        policy = policies.load(path, environment={})
        try:
            divide(policy, cpus=4, memory=4096)
        except InputError as error:
            failures[path.stem] = error.cause.partition(":")[0]

    assert failures.keys() == {"glidein-base", "glidein-startd-policy", "manual-dedicated-rank"}
    assert set(failures.values()) <= {"START", "RANK"}


@needs_shared
def test_a_real_site_that_names_a_missing_file_loads_once_that_is_mended(tmp_path):
    text = (
        (SHARED / "real/configs/uwcs-desktop-policy.conf").read_text().replace("/etc/condor", str(tmp_path))
    )

    assert "condor_config.local' does not exist" in refusal(text).cause
    (tmp_path / "condor_config.local").touch()
    assert "RemoteUserPrio" in str(load_text(text).preemption_requirements)


@pytest.mark.parametrize("ads", ['Cpus = 4\nName = "slot1@a"\n', 'ClusterId = 1\nOwner = "ann"\n'])
def test_ads_without_a_type_are_not_read_as_a_policy(ads, tmp_path):
    (tmp_path / "file").write_text(ads)
    with pytest.raises(InputError, match="looks like ads"):
        policies.load(tmp_path / "file")
