"""What every command shares: spelling, help, errors, and the terminal."""

import os
import pty
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import click
import pytest

from negotiator.cli.main import COMMANDS, load_command
from negotiator.cli.options.times import past_moment, seconds
from negotiator.cli.reference import reference
from negotiator.cli.terminal import one_line, visible

PROGRAM = [sys.executable, "-m", "negotiator"]
NAMES = [name for names in COMMANDS.values() for name in names]


def parsed(name, *words):
    return load_command(name).make_context(name, list(words)).params


@pytest.mark.parametrize(
    "words", ["--constraint x", "-constraint x", "-const x", "-CONST x", "--constraint=x"]
)
def test_one_dash_or_two_shortened_and_in_any_case(words):
    assert parsed("q", *words.split())["constraints"] == ("x",)


@pytest.mark.parametrize(
    ("name", "word", "parameter"),
    [
        ("q", "-all", "allusers"),
        ("q", "-nob", "nobatch"),
        ("status", "-sub", "submitters"),
        ("status", "-avail", "available"),
        ("status", "-total", "totals"),
        ("userprio", "-all", "everything"),
        ("userprio", "-allu", "allusers"),
        ("config", "-v", "verbose"),
    ],
)
def test_condors_abbreviations(name, word, parameter):
    assert parsed(name, word)[parameter] is True


@pytest.mark.parametrize(
    ("word", "parameter", "value"),
    [("-l", "form", "long"), ("-long:JSON", "form", "json"), ("-w", "width", 0), ("-wide:90", "width", 90)],
)
def test_a_value_after_a_colon_is_optional(word, parameter, value):
    params = parsed("q", word, "7")
    assert (params[parameter], params["targets"]) == (value, ("7",))


def test_af_takes_every_word_up_to_the_next_option():
    params = parsed("q", "7", "-af:jh", "Owner", "-JobPrio + 1", "-nobatch", "8")
    assert params["autoformat"] == (":jh", "Owner", "-JobPrio + 1")
    assert params["targets"] == ("7", "8")


def test_a_value_may_look_like_an_option():
    assert parsed("q", "-format", "-%s", "-JobPrio")["formats"] == (("-%s", "-JobPrio"),)
    assert parsed("userprio", "-setceil", "alice", "-1")["setceiling"] == ("alice", -1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("q -nobtach", "--nobatch"),
        ("q -a", "-a could be --allusers or "),
        ("q -constraint", "--constraint needs EXPR"),
        ("q -json:x", "nothing after a colon"),
        ("q -json -xml", "Choose one"),
        ("condor_q", "Did you mean 'q'?"),
        ("rm", "Name a job"),
        ("prio 7.0", "Give one of"),
        ("evictions -since yesterday", "neither an age"),
        ("match --slots - --jobs -", "Only one file"),
        ("match --slots x", "Give both"),
    ],
)
def test_bad_usage_exits_2_and_says_what_to_do(cli, line, message):
    status, out, err = cli(line)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("line", ["q", "status", "rm 1", "evictions", "reconfig"])
def test_without_a_daemon_the_message_says_how_to_start_one(cli, line):
    status, _, err = cli(line)
    assert status == 1
    assert "negotiator daemon" in err


def test_version(cli):
    assert cli("--version").out == cli("-version").out == f"negotiator {version('negotiator')}\n"


def test_help_lists_every_command(cli):
    assert set(NAMES) <= {row[0] for row in cli("--help").rows}
    assert "...\n" not in cli("--help").out.partition("Options:")[2]


@pytest.mark.parametrize("name", NAMES)
def test_each_command_has_examples_that_it_accepts(cli, name, monkeypatch):
    monkeypatch.setenv("NEGOTIATOR_JOB", "7.0")
    Path("monday.db").touch()
    examples = load_command(name).examples
    assert examples
    for example in examples:
        assert example in cli(f"{name} -help").out
        words = shlex.split(re.sub(r"\$\(.*?\)| \| .*", "", example.rpartition(f"negotiator {name}")[2]))
        assert parsed(name, *words) is not None


def test_the_manual_is_current():
    page = Path(__file__).parents[2] / "docs/reference/commands.md"
    assert page.read_text() == reference(), (
        "run: python -m negotiator.cli.reference > docs/reference/commands.md"
    )


@pytest.mark.parametrize(("typed", "offered"), [("ev", ["evictions", "eval"]), ("q --nob", ["--nobatch"])])
def test_completion(cli, monkeypatch, capsys, typed, offered):
    monkeypatch.setenv("_NEGOTIATOR_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"negotiator {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        cli("")
    assert capsys.readouterr().out.split() == [f"plain,{word}" for word in offered]


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PROGRAM, "eval", "1"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""


def test_a_full_disk_is_an_error_without_a_traceback():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*PROGRAM, "eval", "1"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "error: [Errno 28] No space left on device\n")


def test_whole_ads_are_exact_in_a_pipe_and_harmless_on_a_terminal(tmp_path):
    (tmp_path / "job.ad").write_bytes(b'Cmd = "\x1b[2J\xff"\n')
    command = [*PROGRAM, "convert", tmp_path / "job.ad"]
    assert b'"\x1b[2J\xff"' in subprocess.check_output(command)
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, check=True)
    shown = os.read(screen, 10_000)
    os.close(screen), os.close(terminal)
    assert rb'"\x1b[2J' in shown


def test_what_a_terminal_would_obey_is_spelled_out():
    assert visible("é\t\x1b]0;x\x07\r\x9b\u202e\n") == "é\t\\x1b]0;x\\x07\\r\\x9b\\u202e\n"
    assert one_line("a\nb\tc") == "a\\nb\\tc"


@pytest.mark.usefixtures("utc")
def test_times_as_users_type_them(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1_000_000_000)
    assert [seconds(text) for text in ("90", "1.5m", "2H")] == [90, 90, 7200]
    assert [past_moment(text) for text in ("2h", "999999000", "2001-09-09")] == [
        999992800,
        999999000,
        999993600,
    ]
    with pytest.raises(click.BadParameter):
        seconds("-3")
