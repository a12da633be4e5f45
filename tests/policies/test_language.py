import contextlib
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import policies
from classads.errors import InputError
from policies.language import templates
from policies.loading import load_text
from policies.startd import divide


@pytest.fixture
def script(tmp_path):
    """A command that prints a knob and leaves a line in `ran` each time."""
    path = tmp_path / "script.py"
    path.write_text(f"print(file=open({str(tmp_path / 'ran')!r}, 'a'))\nprint('X = from the command')")
    return f"{sys.executable} {path}"


COMMAND_FORMS = ["include command : {}", "include : {} |", "LOCAL_CONFIG_FILE = {} |"]


@pytest.mark.parametrize("form", COMMAND_FORMS)
def test_a_command_is_refused_unless_allowed(form, script, tmp_path):
    with pytest.raises(InputError, match="--allow-commands"):
        load_text(form.format(script))

    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", COMMAND_FORMS)
def test_an_allowed_command_runs_once(form, script, tmp_path):
    (tmp_path / "site.conf").write_text(form.format(script))

    assert policies.load(tmp_path / "site.conf", allow_commands=True).lookup("X") == "from the command"
    assert (tmp_path / "ran").read_text() == "\n"


def test_an_optional_command_is_skipped_with_a_warning(script, tmp_path):
    policy = load_text(f"include ifexist command : {script}")

    assert "commands are not allowed" in policy.warnings[0]
    assert not (tmp_path / "ran").exists()


def test_a_failing_command_is_an_error_at_its_line(tmp_path):
    (tmp_path / "site.conf").write_text("\ninclude command : false")

    with pytest.raises(InputError, match=r"site.conf:2:1: 'false' failed"):
        policies.load(tmp_path / "site.conf", allow_commands=True)


def chain(step):
    return "\n".join(f"M{n} = {step.format(f'$(M{n + 1})')}" for n in range(300))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("M0 = $(M1)\nM1 = $INT(M0)", "M1 -> M0 -> M1"),
        (chain("{}"), "nested more than"),
        (chain("{0}{0}") + "\nM60 =", "expand past"),
        (chain("{0}{0}") + "\nM30 = " + "x" * 1000, "expand past"),
        ("M0 = x\n" + "M0 = $(M0)$(M0)\n" * 60, "longer than"),
        ("D = $\nM0 = $(D)(M0)", "loop"),
    ],
    ids=["loop", "deep", "many", "large", "doubling", "assembled"],
)
def test_runaway_macros_are_stopped(text, cause):
    with pytest.raises(InputError, match=cause):
        load_text(text).lookup("M0")


def test_includes_that_multiply_are_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("policies.language.reader.MAX_STATEMENTS", 1000)
    for level in range(15):
        (tmp_path / str(level)).write_text(f"include ifexist : {tmp_path}/{level + 1}\n" * 10)

    with pytest.raises(InputError, match="statements"):
        policies.load(tmp_path / "0")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_any_other(encoding, tmp_path):
    (tmp_path / "site.conf").write_bytes("priority_halflife = 1\\\r\n  0\r\n\r\n".encode(encoding))

    assert policies.load(tmp_path / "site.conf").priority_halflife == 10


NEEDED_ARGUMENTS = {"preempt_if": "(HighLoad)", "want_hold_if": "(HighLoad, 1, why)"}


@pytest.mark.parametrize("category", ["role", "security", "feature", "policy", "experimental"])
def test_each_of_htcondors_templates_gives_a_usable_policy(category):
    own = {path.stem.lower() for path in templates.LIBRARY.glob("*.conf")}

    for name in sorted(templates.catalog()[category].keys() - own):
        policy = load_text(f"use {category} : {name}{NEEDED_ARGUMENTS.get(name, '')}")
        assert divide(policy, cpus=2, memory=1024).slots, name


def test_a_file_in_the_library_is_a_policy_template(tmp_path, monkeypatch):
    (tmp_path / "htcondor").mkdir()
    (tmp_path / "htcondor/policy.conf").touch()
    (tmp_path / "Slow_Decay.conf").write_text("# (days = 7)\nPRIORITY_HALFLIFE = $(1:7) * 86400\n")
    monkeypatch.setattr(templates, "LIBRARY", tmp_path)
    monkeypatch.setattr(templates, "catalog", templates.catalog.__wrapped__)

    policy = load_text("\nuse POLICY : slow_decay(2)", source="site.conf")

    assert policy.priority_halflife == 2 * 86400
    place = policy.config.definition("PRIORITY_HALFLIFE").location
    assert str(place) == "site.conf, line 2, use POLICY:Slow_Decay"


FRAGMENTS = [
    *(
        "X",
        "Y",
        "PREEMPTION_RANK",
        "SLOT_TYPE_1",
        "NUM_SLOTS_TYPE_1 = 2\n",
        "X = ",
        "\nX = ",
        "\nY = ",
        " = ",
    ),
    *(
        "$(",
        "$(X)",
        "$(Y:",
        "$INT(",
        "$REAL(",
        "$EVAL(",
        "$STRING(",
        "$SUBSTR(",
        "$CHOICE(",
        "$Fdqx(",
        "$ENV(",
    ),
    *(
        "$RANDOM_INTEGER(",
        "$RANDOM_CHOICE(",
        "$$",
        "if ",
        "elif ",
        "\nelse\n",
        "\nendif\n",
        "defined ",
        "version ",
    ),
    *(
        "use POLICY : ",
        "Preempt_If",
        "use FEATURE:StaticSlots(",
        "include : ",
        "@=e\n",
        "\n@e\n",
        "%",
        "%d",
        "1e400",
    ),
    *'()),,:\\\n\n #/-+"019\0é',
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
def test_any_text_gives_a_policy_or_an_input_error(text):
    with contextlib.suppress(InputError):
        policy = load_text(f"X = {text}")
        assert policy.lookup("X") != ""
        divide(policy, cpus=4, memory=100)
