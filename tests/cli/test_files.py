"""The commands that need no daemon."""

from pathlib import Path

import pytest

SLOT = 'Name = "{}"\nCpus = 1\nMemory = 2048\nDisk = 9999999\nRequirements = true\n'
JOB = 'ClusterId = {}\nProcId = 0\nUser = "{}@x"\nRequestCpus = 1\nRequirements = true\n\n'


def write(**files):
    for name, text in files.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("arguments", "out"),
    [
        ("'1 + 2'", "3"),
        ("-7/2", "-3"),
        ("'toUpper(\"a\")'", '"A"'),
        ("Nope", "undefined"),
        ("1/0", "error"),
        ("'time()' -now 77", "77"),
        ("'Memory - TARGET.Memory' -my slots -target job", "6\n14"),
        ("-Memory -my job", "-2"),
        ("-- -now", "undefined"),
        ("'{1, \"a\", undefined, [b = true]}' -json", '[1, "a", null, {"b": true}]'),
    ],
)
def test_eval(cli, arguments, out):
    write(slots="Memory = 8\n\nMemory = 16\n", job="[Memory = 2]")
    assert cli(f"eval {arguments}") == (0, out + "\n", "")


def test_eval_points_at_a_syntax_error(cli):
    status, _, err = cli("eval '1 + * 2'")
    assert status == 2
    assert "    1 + * 2\n        ^" in err


@pytest.mark.parametrize(
    "line", ["eval 1 -my gone", "convert gone", "config A -policy gone", "advertise gone"]
)
def test_a_missing_file_is_bad_input(cli, line):
    status, _, err = cli(line)
    assert status == 2
    assert "gone" in err


def test_config_expands_and_says_where(cli):
    write(site="A = 1\nB = $(A)2\nSTARTD.B = 3\n", more="A = 4\n")
    assert cli("config b --policy site --policy more") == (0, "42\n", "")
    assert cli("config B --policy site --subsystem startd").out == "3\n"
    assert cli("config -v B --policy site").out == "B = 12\n # at: site, line 2\n # raw: B = $(A)2\n"
    assert cli("config B --policy site -json").json[0]["value"] == "12"


def test_config_of_an_undefined_knob_exits_1(cli):
    assert cli("config NOPE PRIORITY_HALFLIFE")[::2] == (1, "Not defined: NOPE\n")


def test_config_dump(cli):
    write(site="my_b = 2\nMY_A = $(my_b)\nOTHER = 3\n")
    assert cli("config -dump my_ --policy site").out == "MY_A = 2\nmy_b = 2\n"


def test_config_runs_a_command_only_when_allowed(cli):
    write(site="include command : echo A = 5\n")
    assert "5" not in cli("config A --policy site").out
    assert cli("config A --policy site --allow-commands").out == "5\n"


def test_convert_turns_a_submit_file_into_ads(cli):
    write(job="executable = absent\narguments = $(size) $(Process)\nqueue 2\n")
    jobs = cli("convert job size=big --json").json
    assert [job.get("Args") or job["Arguments"] for job in jobs] == ["big 0", "big 1"]


@pytest.mark.parametrize("flag", ["-long", "-json", "-xml", "-new"])
def test_convert_goes_there_and_back(cli, flag):
    write(ads='A = 1\nB = A + 2\n\nC = "x"\n')
    write(converted=cli(f"convert ads {flag}").out)
    assert cli("convert converted").out == 'A = 1\nB = A + 2\n\nC = "x"\n\n'


def test_convert_survives_half_a_character(cli):
    write(ads=r'[{"A": "\ud800x"}]')
    assert cli("convert ads") == (0, 'A = "?x"\n\n', "")


@pytest.fixture
def one_slot_two_users(cli):
    write(slots=SLOT.format("slot1@a"), jobs=JOB.format(1, "alice") + JOB.format(2, "bob"))


@pytest.mark.usefixtures("one_slot_two_users")
@pytest.mark.parametrize(("heavy_user", "winner"), [("alice", "2.0"), ("bob", "1.0")])
def test_match_follows_the_priorities(cli, heavy_user, winner):
    write(users=f'{{"{heavy_user}@x": {{"priority": 50}}}}')
    plan = cli("match --slots slots --jobs jobs --priorities users --now 1000 --json").json
    assert plan["now"] == 1000
    assert [(match["job"], match["slot"]) for match in plan["matches"]] == [(winner, "slot1@a")]
    assert len(plan["unmatched"]) == 1
    assert plan["stats"]["cpu_seconds"].keys() == {"read", "cycle"}


@pytest.mark.usefixtures("one_slot_two_users")
def test_match_prints_tables(cli):
    rows = cli("match -slots slots -jobs jobs").rows
    assert rows[1][:3] == ["1.0", "alice@x", "slot1@a"]
    assert rows[3][0] == "2.0"
    assert " ".join(rows[-1]) == "1 matched, 0 evicted, 1 left idle"


@pytest.mark.parametrize(("flag", "matched"), [("", 2), ("--stock", 1)])
def test_stock_gives_a_partitionable_slot_one_match(cli, flag, matched):
    slot = SLOT.format("slot1@a").replace("Cpus = 1", "Cpus = 4\nPartitionableSlot = true")
    write(slots=slot, jobs=JOB.format(1, "alice") + JOB.format(2, "alice"))
    assert len(cli(f"match --slots slots --jobs jobs --json {flag}").json["matches"]) == matched


def test_each_submit_file_of_a_match_is_its_own_cluster(cli):
    write(slots="", job="executable = x\nqueue\n")
    plan = cli("match --slots slots --jobs job --jobs job --json").json
    assert [job for row in plan["unmatched"] for job in row["jobs"]] == ["1.0", "2.0"]


def test_a_policy_saved_as_windows_1252_gets_a_warning_that_names_the_cause(cli):
    Path("site.conf").write_bytes("# für alle\nSPONSOR = José\n".encode("cp1252"))
    shown = cli("config --policy site.conf SPONSOR")
    assert "site.conf, line 2" in shown.err and "save the file as UTF-8" in shown.err
    assert "site.conf, line 1" not in shown.err and "udce9" not in shown.out
