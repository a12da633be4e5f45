"""The long form: a line of `Name = expression` for each attribute, and a blank line between ads.

Most lines of a pool repeat, so each is looked up in a cache and only new ones are examined. Expressions stay
text until they are needed; their syntax is checked once for all that differ only in their literals.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from classads.ad import ClassAd, assembled
from classads.entries import Entry, ExpressionEntry, Layout, LiteralEntry, entry_for, token_of
from classads.errors import InputError, ParseError
from classads.limits import MAX_EXPRESSION_LENGTH
from classads.nodes import Literal
from classads.parser import parse_old
from classads.unparser import unparse, unparse_scalar
from classads.values import ERROR, UNDEFINED, Scalar

MAX_CACHED_LINES = 60_000
_MAX_LAYOUTS = 2_000
_MAX_AD_LENGTH = 16 * MAX_EXPRESSION_LENGTH

_WHOLE = r"(?:[1-9][0-9]{0,17}|0)"
_ITEM = rf'(?:"[^"\\]*+"|-?{_WHOLE}(?:\.[0-9]+)?|(?!(?i:is|isnt)\b)[A-Za-z_]\w*+)'
_INTEGER = re.compile(rf"-?{_WHOLE}")
_REAL = re.compile(rf"-?{_WHOLE}\.[0-9]+(?:[eE][-+]?[0-9]{{1,2}})?")
_FLAT_LIST = re.compile(rf"\{{ *+(?:{_ITEM}(?>, *+{_ITEM})*+)? *+\}}", re.ASCII)
_LITERALS = re.compile(rf'"[^"]*+"|(?<![\w."])(?<![eE][-+]){_WHOLE}(?:\.[0-9]+)?(?![\w."])')
_HIDES_QUOTES = re.compile(r"""\\"|'|/\*""")
_NAME = re.compile(r"[^\s=\"'#\[\]{}()<>!&|;,?]+|'[^'=]+'")
_BANNER = re.compile(r"--\s|---|\*\*\*")
_KEYWORDS: dict[str, Scalar] = {"true": True, "false": False, "undefined": UNDEFINED, "error": ERROR}

_SEPARATOR = ExpressionEntry("", "", None)
_COMMENT = ExpressionEntry("#", "#", None)
_key = attrgetter("key")


class LineReader(dict[str, Entry]):
    """Builds ads from long-form lines, with a cache of recent lines.

    With `checked` false, an expression with bad syntax is accepted, and evaluates to ERROR.
    """

    def __init__(self, *, checked: bool = True) -> None:
        self._checked = checked
        self._names: dict[str, tuple[str, str]] = {}
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._sound_skeletons: set[str] = set()

    def ads(self, lines: Sequence[str]) -> list[ClassAd]:
        """The ads in these lines. An error tells its line, counted from the first of them."""
        if len(self) > MAX_CACHED_LINES:
            self.forget()
        try:
            entries = tuple(map(self.__getitem__, lines))
        except InputError as error:
            error.line = next(number for number, line in enumerate(lines, 1) if line not in self)
            error.source_line = lines[error.line - 1]
            raise
        return self.ads_of(entries)

    def ads_of(self, entries: tuple[Entry, ...]) -> list[ClassAd]:
        """Build ads from lines that are already converted to entries."""
        keys = tuple(map(_key, entries))
        layout = self._layouts.get(keys)
        if layout is not None:
            return [assembled(layout, entries)]
        ads = _separated(entries) if "" in keys or "#" in keys else [ClassAd.from_entries(entries)]
        if len(self._layouts) > _MAX_LAYOUTS:
            self._layouts.clear()
        if ads and len(ads[0]) == len(entries):
            self._layouts[keys] = ads[0].layout
        return ads

    def forget(self) -> None:
        self.clear()
        if len(self._names) + len(self._sound_skeletons) > MAX_CACHED_LINES:
            self._names.clear()
            self._sound_skeletons.clear()

    def __missing__(self, line: str) -> Entry:
        entry = self[line] = self.entry(line)
        return entry

    def entry(self, line: str) -> Entry:
        written, _, text = line.partition(" = ")
        known = self._names.get(written)
        if known is None or not text:
            return self._unusual(line)
        if text[0] == '"' == text[-1] and text.count('"') == 2:
            text = text[1:-1]
            return LiteralEntry(known[0], known[1], text, text)
        if _INTEGER.fullmatch(text):
            number = int(text)
            return LiteralEntry(known[0], known[1], number, number)
        return self._entry(*known, text, line)

    def _unusual(self, line: str) -> Entry:
        """Read a line that the fast path cannot: a comment, unusual spacing, or a name not seen before."""
        bare = line.strip().lstrip("\ufeff")
        if not bare or _BANNER.match(bare):
            return _SEPARATOR
        if bare.startswith(("#", "//")):
            return _COMMENT
        written, equals, text = bare.partition("=")
        written = written.rstrip()
        if not equals or not _NAME.fullmatch(written):
            raise ParseError(
                "expected `Name = expression`",
                fix="write each attribute on one line, and leave a blank line between ads",
            )
        if not text:
            raise ParseError(f"{written} has no value", fix=f"give it one, or write `{written} = undefined`")
        name = written.strip("'")
        known = self._names.setdefault(written, (name, name.lower()))
        return self._entry(*known, text, line)

    def _entry(self, name: str, key: str, text: str, line: str) -> Entry:
        text = text.strip()
        value = _plain_value(text)
        if value is not None:
            return LiteralEntry(name, key, value, token_of(value))
        if len(text) < MAX_EXPRESSION_LENGTH and _FLAT_LIST.fullmatch(text):
            return ExpressionEntry(name, key, text)
        column = len(line.rstrip()) - len(text)
        text = text.removesuffix(";")
        skeleton = text if _HIDES_QUOTES.search(text) else _LITERALS.sub(_placeholder, text)
        if skeleton in self._sound_skeletons or not (self._checked or _may_be_literal(text)):
            return ExpressionEntry(name, key, text)
        return self._parsed(name, key, text, skeleton, column)

    def _parsed(self, name: str, key: str, text: str, skeleton: str, column: int) -> Entry:
        try:
            expr = parse_old(text)
        except InputError as error:
            if not self._checked:
                return entry_for(name, ERROR)
            error.cause = f"in {name}: {error.cause}"
            error.column = column + (error.column or 1)
            raise
        if isinstance(expr, Literal):
            return entry_for(name, expr)
        self._sound_skeletons.add(skeleton)
        return ExpressionEntry(name, key, text, expr)


def _placeholder(literal: re.Match[str]) -> str:
    return '""' if literal[0][0] == '"' else "1"


def _may_be_literal(text: str) -> bool:
    return text[:1] == '"' == text[-1:] or not set(text) - set("0123456789.eE+-")


def _plain_value(text: str) -> Scalar | None:
    if _REAL.fullmatch(text):
        return float(text)
    if _INTEGER.fullmatch(text):
        return int(text)
    if text[:1] == '"' == text[-1:] and text.count('"') == 2:
        return text[1:-1]
    return _KEYWORDS.get(text.lower())


def _separated(entries: Iterable[Entry]) -> list[ClassAd]:
    runs = groupby((entry for entry in entries if entry is not _COMMENT), lambda entry: entry is _SEPARATOR)
    return [ClassAd.from_entries(run) for is_gap, run in runs if not is_gap]


def read(chunks: Iterable[str], *, checked: bool = True) -> list[ClassAd]:
    reader = LineReader(checked=checked)
    ads: list[ClassAd] = []
    lines_before = 0
    try:
        for paragraph in _paragraphs(chunks):
            lines = paragraph.split("\n")
            ads += reader.ads(lines)
            lines_before += len(lines) + 1
    except InputError as error:
        if error.file is None:
            error.line = lines_before + (error.line or 1)
        raise
    return ads


def _paragraphs(chunks: Iterable[str]) -> Iterator[str]:
    """Regroup chunks of text so that each ends at a blank line, scanning each character once."""
    pieces: list[str] = []
    length, last = 0, ""  # `last` may hold the first of a blank line's two newlines
    for chunk in chunks:
        *finished, rest = (last + chunk).split("\n\n")
        if finished:
            finished[0] = "".join([*pieces, finished[0]])
            pieces, length = [], 0
            yield from finished
        pieces.append(rest[:-1])
        length, last = length + len(rest) - 1, rest[-1:]
        if length > _MAX_AD_LENGTH:
            raise InputError(
                f"an ad is longer than {_MAX_AD_LENGTH:,} characters", fix="leave an empty line between ads"
            )
    yield "".join([*pieces, last]).removesuffix("\n")


def write(ads: Iterable[ClassAd]) -> str:
    return "".join(["\n".join(lines_of(ad)) + "\n\n" for ad in ads if ad])


def lines_of(ad: ClassAd) -> list[str]:
    """Return an ad's long-form lines. The format cannot hold a line break in a string, so it is written as
    `\\n`.
    """
    lines = [f"{entry.name} = {value_text(entry)}" for entry in sorted(ad.entries, key=_key)]
    return [line.replace("\n", "\\n").replace("\r", "\\r") for line in lines]


def value_text(entry: Entry) -> str:
    """Return the text after the equals sign of an attribute's line."""
    if entry.value is not None:
        return unparse_scalar(entry.value, old=True)
    return entry.source or unparse(entry.expr, old=True)
