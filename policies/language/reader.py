"""Reads statements into a table of macros."""

from __future__ import annotations

import re
from collections.abc import Iterator

from policies.language import templates
from policies.language.conditions import Conditions
from policies.language.lines import Line, Location, logical_lines
from policies.language.macros import Macros
from policies.language.sources import Sources
from policies.language.values import quoted

MAX_NESTING = 20
MAX_STATEMENTS = 200_000

_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # what such bytes are decoded to
_NOT_UTF8_WARNING = (
    "this line is not in the UTF-8 encoding (Windows-1252, perhaps), so its accented letters will not equal "
    "those in ads; save the file as UTF-8"
)
_DIRECTIVE = re.compile(r"@?(use|include|error|warning)(?:\s++((?>\$\([^)]*\)|[^=:])*+))?:\s*(.*)", re.I)
_ASSIGNMENT = re.compile(
    r"(?P<name>[^\s=:]++)(?P<stray>[^=:@+]*+)(?P<operator>[=:]|@=|\+(?P<joint>[,;|&*]{0,2})=)\s*(?P<value>.*)"
)
_INCLUDE_OPTIONS = re.compile(r"(ifexists?\b)?\s*(command\b)?\s*(?:into\s+(\S+))?", re.IGNORECASE)
_NAME = re.compile(r"[\w./]+", re.ASCII)


class ConfigReader:
    """Reads one file, with its includes and templates, into `macros`.

    The reader of submit files overrides `statement` and `assign`.
    """

    def __init__(self, macros: Macros, sources: Sources) -> None:
        self.macros = macros
        self.sources = sources
        self.warnings: list[str] = []
        self._nesting = 0
        self._statements = 0

    def read_text(self, text: str, file: str) -> None:
        self._read(logical_lines(text, file), Location(file))

    def include(self, source: str, location: Location, *, required: bool = True) -> None:
        """Read a file or, if `source` ends in |, what that command prints."""
        if source.endswith("|"):
            if not required and not self.sources.allow_commands:
                self.warn(location, f"skipped {quoted(source)}, because commands are not allowed")
                return
            text = self.sources.output(source[:-1].strip(), location)
        elif source and self.sources.exists(source):
            text = self.sources.file(source)
        elif required:
            raise location.error(f"the file {quoted(source)} does not exist", "correct the path or remove it")
        else:
            return
        self._read(logical_lines(text, source), location)

    def warn(self, location: Location, message: str) -> None:
        self.warnings.append(f"{location}: {message}")

    def statement(self, line: Line, following: Iterator[Line]) -> None:
        if directive := _DIRECTIVE.fullmatch(line.text):
            self._direct(directive[1].lower(), (directive[2] or "").strip(), directive[3], line.location)
        elif assignment := _ASSIGNMENT.fullmatch(line.text):
            self._assignment(assignment, line.location, following)
        elif not line.text.startswith("["):
            raise line.location.error(
                f"{quoted(line.text)} is not a statement",
                "write NAME = value, or end the line before it with \\ to continue that one",
            )

    def assign(self, name: str, text: str, location: Location) -> None:
        if not _NAME.fullmatch(name):
            raise location.shifted(1 - (location.column or 1)).error(
                f"{quoted(name)} is not a valid name", "use letters, digits, _ and ."
            )
        self.macros.define(name, text, location)

    def _read(self, lines: Iterator[Line], origin: Location) -> None:
        if self._nesting >= MAX_NESTING:
            raise origin.error(f"files are nested more than {MAX_NESTING} deep", "does one include itself?")
        self._nesting += 1
        conditions = Conditions(self.macros)
        for line in lines:
            self._statements += 1
            if self._statements > MAX_STATEMENTS:
                raise line.location.error(f"there are over {MAX_STATEMENTS:,} statements", "include less")
            if not conditions.take(line) and conditions.active:
                if _NOT_UTF8.search(line.text):
                    self.warn(line.location, _NOT_UTF8_WARNING)
                self.statement(line, lines)
        conditions.finish()
        self._nesting -= 1

    def _assignment(self, match: re.Match[str], start: Location, following: Iterator[Line]) -> None:
        name, text = self.macros.expand(match["name"], start), match["value"]
        if stray := match["stray"].strip():
            self.warn(start, f"{quoted(stray)} is ignored: this line sets {quoted(name)}")
        if match["operator"] == "@=":
            text = _block(text, start, following)
        elif match["joint"] is not None and (former := self.macros.raw(name)):
            joint = match["joint"]
            text = former + (f" {joint} " if len(joint) == 2 else joint or " ") + text
        self.assign(name, text, start.shifted(match.start("value")))

    def _direct(self, keyword: str, options: str, text: str, location: Location) -> None:
        if keyword == "use":
            for lines in templates.instantiate(self.macros.expand(options, location), text, location):
                self._read(lines, location)
            return
        text = self.macros.expand(text, location).strip()
        if keyword == "include":
            self._include_with(options, text, location)
        elif keyword == "error":
            raise location.error(f"stopped by an error statement: {text}")
        else:
            self.warn(location, text)

    def _include_with(self, options: str, source: str, location: Location) -> None:
        match = _INCLUDE_OPTIONS.fullmatch(options)
        if match is None:
            raise location.error(
                f"include has no option {quoted(options)}", "use ifexist, command or into FILE"
            )
        optional, command, cache = match.groups()
        if cache and self.sources.exists(cached := self.macros.expand(cache, location)):
            source = cached
        elif command:
            source = source.removesuffix("|") + "|"
        self.include(source, location, required=not optional)


def _block(tag: str, start: Location, following: Iterator[Line]) -> str:
    body: list[str] = []
    for line in following:
        if line.text == f"@{tag}":
            return "\n".join(body)
        body.append(line.text)
    raise start.error("this block is never closed", f"end it with a line that says @{tag}")
