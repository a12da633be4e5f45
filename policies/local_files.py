"""Reads the further files that `LOCAL_CONFIG_DIR` and `LOCAL_CONFIG_FILE` name."""

from __future__ import annotations

import os

from classads.ad import ClassAd
from classads.parser import parse
from classads.scalar import evaluate
from policies.knob_types import BOOLEAN, NAMES, TEXT
from policies.knobs import Knob
from policies.language.lines import Location
from policies.language.reader import ConfigReader
from policies.language.values import boolean, items

MAX_FILES = 1000

DIRECTORIES = Knob("LOCAL_CONFIG_DIR", NAMES, "", "Folders whose files are read next, in order of name.")
EXCLUDED = Knob(
    "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP",
    TEXT,
    r"^((\..*)|(.*\.pl)|(.*\.py)|(.*\.sh)|(.*~)|(#.*)|(.*\.rpmsave)|(.*\.rpmnew)"
    r"|(.*\.dpkg-old)|(.*\.dpkg-dist)|(.*\.cfsaved))$",
    "Names to skip in those folders.",
)
FILES = Knob("LOCAL_CONFIG_FILE", NAMES, "", "Files to read after those folders.")
REQUIRED = Knob("REQUIRE_LOCAL_CONFIG_FILE", BOOLEAN, "true", "Whether a missing one is an error.")

LOCAL_KNOBS: list[Knob[object]] = [DIRECTORIES, EXCLUDED, FILES, REQUIRED]


class LocalFiles:
    """Tracks which local folders and files have been read, so that each is read once."""

    def __init__(self, reader: ConfigReader) -> None:
        self._reader = reader
        self._macros = reader.macros
        self._done: set[str] = set()

    def read_new(self) -> None:
        """Read the folders and files that are named and not yet read, and any that those name."""
        self._read_directories()
        while name := next((name for name in self._listed_files() if name not in self._done), None):
            self._done.add(name)
            if len(self._done) > MAX_FILES:
                raise self._place(FILES).error(f"over {MAX_FILES} local files are named", "name fewer")
            required = boolean(self._macros.lookup(REQUIRED.name) or REQUIRED.default) is not False
            self._reader.include(name, self._place(FILES), required=required)
        self._read_directories()

    def _listed_files(self) -> list[str]:
        text = (self._macros.lookup(FILES.name) or "").strip()
        return [text] if text.endswith("|") else items(text)

    def _read_directories(self) -> None:
        place = self._place(DIRECTORIES)
        for directory in items(self._macros.lookup(DIRECTORIES.name) or ""):
            if directory in self._done or not os.path.isdir(directory):
                continue
            self._done.add(directory)
            try:
                names = sorted(os.listdir(directory))
            except OSError as error:
                raise place.error(f"cannot list {directory}: {error.strerror}", "make it readable") from None
            for path in [os.path.join(directory, name) for name in names if not self._excluded(name)]:
                if os.path.isfile(path):
                    self._reader.read_text(self._reader.sources.file(path), path)

    def _excluded(self, name: str) -> bool:
        pattern = self._macros.lookup(EXCLUDED.name)
        if pattern is None:
            return False
        verdict = evaluate(parse("regexp(Pattern, Name)"), ClassAd({"Pattern": pattern, "Name": name}))
        if not isinstance(verdict, bool):
            raise self._place(EXCLUDED).error(f"{EXCLUDED.name} is not a valid pattern", "use PCRE2's syntax")
        return verdict

    def _place(self, knob: Knob[object]) -> Location:
        definition = self._macros.find(knob.name)
        return definition.location if definition else Location(knob.name)
