"""Every example of the manual is run, or read by the code that would read it."""

import doctest
import re
import shlex
from itertools import takewhile
from pathlib import Path

import click
import pytest

from negotiator.cli.main import COMMANDS, load_command
from negotiator.workloads.reading import read_jobs, read_slots
from policies.loading import load
from tests.docs.manual import PAGES, ROOT, blocks_in, blocks_of, save_files, text_of

LANGUAGES = {"classad", "conf", "console", "promql", "python", "sh", "submit", "text"}
NAMES = {name for names in COMMANDS.values() for name in names}
FILE_NAME = re.compile(r"[\w/-]+\.(ads?|conf|sub|yaml)")
INVOCATION = re.compile(r'(?:(?<![\w/$=-])negotiator|bin/negotiator|"\$NEGOTIATOR_COMMAND") ([a-z].*)')


def arguments_in(line):
    """What a line of shell passes to `negotiator`."""
    found = INVOCATION.search(line)
    if not found:
        return []
    words = shlex.shlex(re.sub(r"\$\(.*?\)", "text", found[1]), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    return list(takewhile(lambda word: word not in ("|", "&", "&&", ";", ">", "<"), words))


def needs_only_files(arguments, directory):
    files = [word for word in arguments if FILE_NAME.fullmatch(word)]
    has_no_daemon = (
        arguments[0] in ("check", "config", "convert", "match", "simulate") or "--slots" in arguments
    )
    return has_no_daemon and files and all((directory / name).exists() for name in files)


@pytest.mark.parametrize("page", PAGES)
def test_every_block_says_what_it_is(page):
    assert [str(block) for block in blocks_of(page) if block.language not in LANGUAGES] == []


@pytest.mark.parametrize("block", blocks_in("sh", "console"), ids=str)
def test_command_lines_parse(block, monkeypatch):
    monkeypatch.setenv("NEGOTIATOR_JOB", "1.0")
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)  # the files are the reader's
    for arguments in filter(None, (arguments_in(command.line) for command in block.commands)):
        assert arguments[0] in NAMES
        load_command(arguments[0]).make_context(arguments[0], arguments[1:])


@pytest.mark.parametrize("page", [page for page in PAGES if page != "docs/reference/commands.md"])
def test_commands_in_sentences_exist_and_so_do_their_options(page):
    for quoted in re.findall(r"`negotiator ([a-z][^`]*)`", text_of(page)):
        name, *words = shlex.split(quoted)
        assert name in NAMES
        with pytest.raises(
            click.exceptions.Exit
        ):  # --help is read after the spelling of the rest, and before its values
            load_command(name).make_context(name, ["--help", *words])


@pytest.mark.parametrize(
    "page",
    [
        "docs/users/admission.md",
        "docs/admin/checking.md",
        "docs/users/manifests.md",
        "docs/admin/policies.md",
        "docs/admin/simulation.md",
        "docs/users/submit-files.md",
        "docs/users/troubleshooting.md",
        "examples/README.md",
    ],
)
def test_commands_on_files_print_what_the_page_shows(page, cli, monkeypatch, tmp_path):
    save_files(page, tmp_path)
    ran = 0
    for block in blocks_of(page):
        monkeypatch.chdir(tmp_path)
        for command in block.commands:
            arguments = arguments_in(command.line)
            if command.line.startswith("cd "):
                monkeypatch.chdir(ROOT / command.line.removeprefix("cd "))
            elif arguments and needs_only_files(arguments, Path.cwd()):
                status, out, err = cli(shlex.join(arguments))
                assert status == 0 or out.startswith("reject"), err
                assert command.may_print(out), out
                ran += 1
    assert ran


@pytest.mark.parametrize("block", blocks_in("conf"), ids=str)
def test_policies_load_and_have_no_misspelt_knob(block, cli, tmp_path):
    (tmp_path / "block.conf").write_text(block.text)
    assert not load("block.conf", environment={}).warnings
    codes = {finding["code"] for finding in cli("check block.conf --json").json["findings"]}
    assert ("unknown-knob" in codes) == (block.page == "docs/admin/checking.md")


@pytest.mark.parametrize("block", blocks_in("classad", "submit"), ids=str)
def test_jobs_and_slots_are_read(block, tmp_path):
    file = tmp_path / "block"
    file.write_text(block.text)
    assert read_slots(file, {}) if "SlotTemplate" in block.text else read_jobs(file).ads


@pytest.mark.parametrize("page", sorted({block.page for block in blocks_in("python")}))
def test_python_gives_what_the_page_shows(page, cli, start_daemon):
    if "Client()" in text_of(page):
        cli.use(start_daemon())
    assert all(block.text.startswith(">>> ") for block in blocks_of(page) if block.language == "python")
    assert doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8").failed == 0
