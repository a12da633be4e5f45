"""Reads the files, and runs the commands, that a configuration includes."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import attrs

from classads.files import read_text
from policies.language.lines import Location
from policies.language.values import quoted

COMMAND_SECONDS = 60
MAX_TEXT = 16_000_000


@attrs.define
class Sources:
    """A cache of files' text and commands' output, so that each is read or run only once."""

    allow_commands: bool = False
    directory: Path = Path()
    _texts: dict[str, str] = attrs.field(factory=dict, init=False)
    _outputs: dict[str, str] = attrs.field(factory=dict, init=False)

    def exists(self, name: str) -> bool:
        return os.path.exists(self.directory / name)

    def file(self, name: str) -> str:
        if name not in self._texts:
            text = read_text(self.directory / name)
            if len(text) > MAX_TEXT:
                raise Location(name).error(
                    f"the file is over {MAX_TEXT:,} characters", "is it the right one?"
                )
            self._texts[name] = text
        return self._texts[name]

    def output(self, command: str, location: Location) -> str:
        if not self.allow_commands:
            raise location.error(
                f"this would run the command {quoted(command)}",
                "if you trust it, pass --allow-commands (allow_commands=True in Python)",
            )
        if command not in self._outputs:
            try:
                self._outputs[command] = self._run(command)
            except (OSError, ValueError, subprocess.SubprocessError) as failure:
                raise location.error(f"{quoted(command)} failed: {failure}", "try it by hand") from None
        return self._outputs[command]

    def _run(self, command: str) -> str:
        with tempfile.TemporaryFile() as output:
            subprocess.run(
                shlex.split(command) or [""],
                stdin=subprocess.DEVNULL,
                stdout=output,
                cwd=self.directory,
                timeout=COMMAND_SECONDS,
                check=True,
            )
            if output.tell() > MAX_TEXT:
                raise ValueError(f"it printed more than {MAX_TEXT:,} bytes")
            output.seek(0)
            return output.read().decode(errors="replace")
