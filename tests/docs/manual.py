"""The manual's pages, their fenced blocks, and the commands in those."""

import doctest
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    "examples/README.md",
    *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")),
]

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# What differs from one run, or one machine, to the next.
_INCIDENTAL = re.compile(r"(?<=@)[\w.-]+(?<!example\.org)(?=\s|$)|\d+ CPU-seconds?")


class Command(NamedTuple):
    line: str
    shown: str | None  # its output, if the page gives any

    def may_print(self, output):
        """`...` on the page stands for any text, and lines may break anywhere."""
        if self.shown is None:
            return True
        want, got = (_INCIDENTAL.sub("", text) for text in (self.shown, output))
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        return doctest.OutputChecker().check_output(want, got, flags)


class Block(NamedTuple):
    page: str
    number: int  # of its first line
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.number}"

    @property
    def file_name(self):
        """A block that begins with `# NAME.EXT` is a file, which the commands of its page may use."""
        named = re.match(r"# ([\w-]+\.\w+)\n", self.text)
        return named and named[1]

    @property
    def commands(self):
        text = self.text.replace("\\\n", "")
        if self.language == "sh":
            return [Command(line, None) for line in text.splitlines() if line]
        if self.language == "console":
            typed = (part.partition("\n") for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:])
            return [Command(line, shown or None) for line, _, shown in typed]
        return []


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page):
    text = text_of(page)
    return [
        Block(page, text.count("\n", 0, found.start(2)) + 1, *found.groups())
        for found in FENCED.finditer(text)
    ]


def blocks_in(*languages):
    return [block for page in PAGES for block in blocks_of(page) if block.language in languages]


def save_files(page, directory):
    for block in blocks_of(page):
        if block.file_name:
            (directory / block.file_name).write_text(block.text)
