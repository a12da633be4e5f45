"""The quick start, typed into a real shell."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.daemon.running import until
from tests.docs.manual import blocks_of, save_files

PAGE = "docs/users/quick-start.md"
QUERIES = ("negotiator status", "negotiator q", "negotiator why")
PROMPT = "-- ready --\n"


@pytest.fixture
def shell(tmp_path):
    """`shell(line)` gives what the line printed."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash"],
        cwd=tmp_path,
        # On a loaded machine admission would run out of time, and say so.
        env={"PATH": path, "HOME": str(tmp_path), "_CONDOR_NEGOTIATOR_ADMISSION_TIMEOUT": "300"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as bash:

        def type_in(line):
            print(f"{line}\necho {PROMPT}", file=bash.stdin, flush=True)
            output = ""
            while (printed := bash.stdout.readline()) not in (PROMPT, ""):
                output += printed
            print(f"$ {line}\n{output}")
            return output

        yield type_in
        with suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)


def test_each_command_prints_what_the_page_shows(shell, tmp_path):
    save_files(PAGE, tmp_path)
    for command in (command for block in blocks_of(PAGE) for command in block.commands):
        if command.line.startswith(QUERIES):  # a reader is slower than the daemon; a test must ask again
            until(lambda command=command: command.may_print(shell(command.line)))
        else:
            assert command.may_print(shell(command.line))
    assert shell("wait $!; echo $?") == "0\n"
    assert "Traceback" not in (tmp_path / "daemon.log").read_text()
