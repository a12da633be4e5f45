"""What `check` finds with no pool."""

import pytest

import classads
from policies.lint.checking import PoolFacts, lint
from policies.lint.syntax import load_leniently
from tests.shared import SHARED, needs_shared

GROUPS = "GROUP_NAMES = physics, chemistry\nGROUP_QUOTA_chemistry = 5\n"
STATIC = "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = cpus=1\n"
DELAY = "LastHeardFrom - EnteredCurrentState > 600"
MEMBERS = "VO_USERS_cms = ann\n"
SPONSOR = MEMBERS + 'RANK = TARGET.VO =?= "cms"\n'


def findings_in(path):
    policy, findings = load_leniently([str(path)], allow_commands=False)
    return list(dict.fromkeys(findings + (lint(policy, PoolFacts()) if policy else [])))


@pytest.fixture
def check(tmp_path):
    def run(text):
        (tmp_path / "site.conf").write_text(text)
        return findings_in(tmp_path / "site.conf")

    return run


def test_every_bad_knob_is_reported_with_its_line_and_a_caret(check):
    first, second, third = check("PREEMPTION_RANK = (1 + \nPRIORITY_HALFLIFE = soon\nSTART = a +* b\n")

    assert [(it.severity, it.location.line) for it in (first, second, third)] == [
        ("error", n) for n in (1, 2, 3)
    ]
    assert str(third).splitlines()[1:3] == ["    START = a +* b", "               ^"]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("START = TARGET.Owner == alice", ["quotes"]),
        ("START = TARGET.Owner == MY.Patron", []),
        ('START = "Cpus > 1"', ["quotes"]),
        ("STARTD_ATTRS = Patron\nPatron = cms", ["quotes"]),
        ("STARTD_ATTRS = Fast, Size\nFast = True\nSize = Memory", []),
        ("NUM_CPUS = 4\nSLOT_TYPE_1 = cpus=3\nNUM_SLOTS_TYPE_1 = 2", ["slots"]),
        ("NUM_CPUS = 8\nSLOT_TYPE_1 = gpus=1\nNUM_SLOTS_TYPE_1 = 1", ["slots"]),
        ("SLOT_TYPE_1 = 50%\nNUM_SLOTS_TYPE_1 = 3", ["slots"]),
        ("SLOT_TYPE_1 = cpus=256\nNUM_SLOTS_TYPE_1 = 2", []),
        ("use FEATURE : GPUs\nSLOT_TYPE_1 = gpus=1\nNUM_SLOTS_TYPE_1 = 1", []),
    ],
)
def test_quotes_and_slots_that_cannot_be_made(check, text, codes):
    assert [finding.code for finding in check(text)] == codes


def test_a_file_that_cannot_be_read_through_is_one_error(check):
    [finding] = check("A = 1\nif true\nB = 2\n")

    assert (finding.severity, finding.location.line) == ("error", 2)


@pytest.mark.parametrize(
    ("text", "code", "meant"),
    [
        ("PREEMPTION_REQUIRMENTS = false", "unknown-knob", "PREEMPTION_REQUIREMENTS"),
        ("negotiator.priority_half_life = 60", "unknown-knob", "PRIORITY_HALFLIFE"),
        ("MAX_JOB_RETIREMENT_TIME = 60", "unknown-knob", "MAXJOBRETIREMENTTIME"),
        ("MAXJOBRETIREMENT = 60", "unknown-knob", "MAXJOBRETIREMENTTIME"),
        ("STRAT = true", "unknown-knob", "START"),
        ("SLOT1_STRAT = true", "unknown-knob", "SLOT1_START"),
        ("NUM_SLOT_TYPE_2 = 1", "unknown-knob", "NUM_SLOTS_TYPE_2"),
        ("NEGOTIATOR_PREJOB_RANKING = 1", "unknown-knob", "NEGOTIATOR_PRE_JOB_RANK"),
        ("DEFRAG_INTERVALL = 1", "unknown-knob", "DEFRAG_INTERVAL"),
        ("MATLAB_LIMT = 3", "unknown-knob", "MATLAB_LIMIT"),
        (GROUPS + "GROUP_QOUTA_physics = 5", "unknown-knob", "GROUP_QUOTA_physics"),
        (GROUPS + "GROUP_QUOTA_DYNAMC_physics = 0.5", "unknown-knob", "GROUP_QUOTA_DYNAMIC_physics"),
        (GROUPS + "GROUP_QUOTA_phisics = 5", "unknown-group", "physics"),
        (GROUPS + "GROUP_ACCEPT_SURPLUS_chemestry = true", "unknown-group", "chemistry"),
        (GROUPS + "GROUP_QUOTA_biology = 5", "unknown-group", None),
        (GROUPS + 'PREEMPTION_RANK = RemoteGroup == "phisics"', "unknown-group", "physics"),
        ("PREEMPTION_RANK = RemoteUserPrioo", "unknown-attribute", "RemoteUserPrio"),
        ("START = TARGET.RequestMemroy < 100", "unknown-attribute", "RequestMemory"),
        ("START = HasFPAG\nHasFPGA = true\nSTARTD_ATTRS = HasFPGA", "unknown-attribute", "HasFPGA"),
        ("IS_OURS = true\nSTART = IS_OURS", "unknown-attribute", "$(IS_OURS)"),
        ("IS_OURS = true\nSTART = $(IS_OUSR)", "unset-macro", "IS_OURS"),
        ('START = stringListMemebr(Owner, "a")', "unknown-function", "stringListMember"),
    ],
)
def test_a_misspelt_name_is_named_with_the_nearest(check, text, code, meant):
    assert [(it.code, it.suggestion) for it in check(text) if it.code != "zero-quota"] == [(code, meant)]


def test_a_name_is_placed_in_the_macro_that_holds_it(check):
    [finding] = check("SMALL = (TARGET.RequestMemroy < 100)\nSTART = $(SMALL)")

    assert (finding.location.line, finding.location.column) == (1, 17)


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("START = ifThenElse(true, 1)", ["arguments"]),
        ("CLASSAD_USER_LIBS = a.so", ["ignored-knob"]),
        ("GROUP_NAMES = a.b", ["loading"]),
        ("GROUP_NAMES = a, b\nGROUP_QUOTA_DYNAMIC_a = 0.7\nGROUP_QUOTA_DYNAMIC_b = 0.5", ["quota-sum"]),
        (
            "GROUP_NAMES = a, a.x, a.y\nGROUP_QUOTA_a = 9\nGROUP_QUOTA_a.x = 5\nGROUP_QUOTA_a.y = 5",
            ["quota-sum"],
        ),
        ("GROUP_NAMES = a\nGROUP_QUOTA_a = 9\nGROUP_QUOTA_DYNAMIC_a = 0.5", ["quota-sum"]),
        (GROUPS, ["zero-quota"]),
        (f"{STATIC}START = {DELAY}", ["unguarded-delay"]),
        (f"START = isUndefined(LastHeardFrom) || {DELAY}", ["delay-works-once"]),
        (f"{STATIC}SLOT_TYPE_1_PARTITIONABLE = true\nSTART = $(StateTimer) > 60", ["delay-works-once"]),
        (SPONSOR, ["no-retirement"]),
        (MEMBERS + "use POLICY : SponsorFirst(cms)", ["no-retirement"]),
        (SPONSOR + "MAXJOBRETIREMENTTIME = 5 * $(MINUTE)", ["short-retirement"]),
        ("SLOT2_MAXJOBRETIREMENTTIME = 60\nSLOT2_MachineMaxVacateTime = 90", ["short-retirement"]),
        ("PREEMPTION_REQUIREMENTS = true", ["preemption-loop"]),
        ("PREEMPTION_REQUIREMENTS = $(StateTimer) > 3600", ["preemption-loop"]),
        ("PREEMPTION_REQUIREMENTS = RemoteUserPrio * 1.2 < SubmitterUserPrio", ["preemption-loop"]),
        ("PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio", ["preemption-loop"]),
        ("RANK = time() - TARGET.QDate\nMAXJOBRETIREMENTTIME = 3600", ["preemption-loop"]),
        ("PREEMPT = true", ["preemption-loop"]),
    ],
)
def test_a_trap_is_found(check, text, codes):
    assert [finding.code for finding in check(text)] == codes


@pytest.mark.parametrize(
    "text",
    [
        "MY_NOTE = hello\nSCHEDD_INTERVAL = 5\nMASTER.UPDATE_INTERVAL = 1\nMATLAB_LIMIT = 3",
        'START = Rack == "r1" && TARGET.Group == "a" && Site == "b" && TARGET.Project == "c"',
        "RANKS = 1\nRANK = $(RANKS)",
        'START = TARGET.Department =?= "x" && [ Memroy = 1; b = Memroy ].b == 1',
        "MACHINE_RESOURCE_Tapes = 2\nSTART = TARGET.RequestTapes <= Tapes",
        "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * TARGET.SubmitterUserPrio",
        "PREEMPTION_REQUIREMENTS = RemoteGroupResourcesInUse > RemoteGroupQuota",
        "PREEMPTION_REQUIREMENTS = true\nNEGOTIATOR_CONSIDER_PREEMPTION = false",
        f"{STATIC}START = LastHeardFrom =?= undefined || {DELAY}",
        MEMBERS + "use POLICY : SponsorFirst(cms), GuaranteedRunTime, DelayedGuestStart, IdleSlotsFirst",
        "use POLICY : AllVOsEqual\nuse POLICY : Pack\nuse ROLE : Personal\nuse FEATURE : GPUs",
        "use POLICY : Desktop\nDAEMON_LIST = MASTER STARTD",
        SPONSOR + "EVICTED_JOB_GUARANTEE = 600",
        "MAXJOBRETIREMENTTIME = 60\nWANT_VACATE = false",
        GROUPS + "GROUP_ACCEPT_SURPLUS = true",
        "GROUP_NAMES = a, b, c\n" + "".join(f"GROUP_QUOTA_DYNAMIC_{name} = 0.3334\n" for name in "abc"),
    ],
)
def test_a_sound_policy_raises_no_alarm(check, text):
    assert list(map(str, check(text))) == []


@needs_shared
def test_real_configurations_get_only_true_findings():
    lacks_macros = {"syntax", "unset-macro"}
    found = {
        path.stem: codes
        for path in (SHARED / "real/configs").glob("*.conf")
        if (
            codes := {finding.code for finding in findings_in(path) if "embedded pool" not in finding.message}
        )
    }

    assert found == {
        "glidein-base": lacks_macros,
        "glidein-startd-policy": lacks_macros,
        "manual-dedicated-rank": lacks_macros,
        "uwcs-desktop-policy": {"syntax"},  # it names a file that is missing
        "manual-owner-rank": {"no-retirement"},
        "wlcg-defrag": {"ignored-knob"},  # a note
        "wlcg-group-quotas": {"zero-quota"},
    }


@needs_shared
def test_no_attribute_of_a_real_ad_is_called_misspelt(check):
    paths = [path for path in (SHARED / "real/ads").iterdir() if "accounting" not in path.name]
    names = sorted({name for path in paths for ad in classads.read(path) for name in ad})

    findings = check("START = " + " && ".join(f"MY.{name}" for name in names))

    assert [finding.message for finding in findings if finding.code == "unknown-attribute"] == []
