"""Builds the message for a syntax error: where it is, and what the author may have meant."""

import re

from classads.errors import ParseError

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BRACKET_OR_QUOTED_NAME = re.compile(r"[][(){}]|'(?:[^'\\]|\\.)*'")
_TOKEN = re.compile(r'"[^"\n]{0,30}"?|[\w.]{1,30}|[=!<>&|?]{1,3}|.', re.DOTALL)

# Each row: a pattern for the text before the error, a pattern for the text after it, and the advice.
_ADVICE = (
    (r"", r"\$", "a $(MACRO) is expanded only in configuration and submit files; put its value here"),
    (r"", r"#", "a comment in an expression starts with //"),
    (r"", "[\u2018\u2019\u201c\u201d]", 'use straight quotes: "'),
    (r"", r"(?i:and)\b", "write && for and"),
    (r"", r"(?i:or)\b", "write || for or"),
    (r"\b(?i:not)\s+", r"", "write ! for not"),
    (r"<", r">", "write != for not equal"),
    (r"", r"=[<>]", "write <= or >="),
    (r"", r"=", "compare with ==, or with =?= to mind case and undefined"),
    (r"\b0", r"[xX]", "write the number in decimal"),
    (r"\d ?", r"(?i:[KMGT]i?B?|B)\b", "numbers take no unit: multiply instead, as in 2 * 1024"),
    (r"\*", r"\*", "write pow(base, exponent)"),
    (r"\?\s*:\s*", r"[-+!~]", "put what follows ?: in parentheses"),
    (r",\s*", r"[)}]", "remove the last comma"),
    (r"[\w\")]\s*", r"[\w\"]", "put an operator between the two, or quote the text if it is a string"),
)


def error_at(text: str, offset: int, cause: str, fix: str | None = None) -> ParseError:
    line_start = text.rfind("\n", 0, offset) + 1
    return ParseError(
        cause,
        line=text.count("\n", 0, offset) + 1,
        column=offset - line_start + 1,
        fix=fix,
        source_line=text[line_start:].partition("\n")[0],
    )


def unexpected(text: str, masked: str, offset: int | None) -> ParseError:
    """The error for a token that the grammar does not allow, or, with no offset, for an early end."""
    if offset is None:
        return _ended_early(text, masked)
    token = next(_TOKEN.finditer(text, offset))[0]
    before, rest = text[max(0, offset - 20) : offset], text[offset : offset + 20]
    fixes = (fix for end, start, fix in _ADVICE if re.search(end + r"\Z", before) and re.match(start, rest))
    return error_at(text, offset, f"unexpected {token!r}", next(fixes, None))


def _ended_early(text: str, masked: str) -> ParseError:
    if not masked.strip():
        return error_at(text, 0, "the expression is empty")
    opened: list[int] = []
    for match in _BRACKET_OR_QUOTED_NAME.finditer(masked):
        if match[0] in _CLOSERS:
            opened.append(match.start())
        elif match[0] in _CLOSERS.values():
            opened.pop()
    if opened:
        bracket = text[opened[-1]]
        return error_at(text, opened[-1], f"this {bracket} is never closed", f"add a {_CLOSERS[bracket]}")
    return error_at(text, len(text.rstrip()), "the expression ends too soon")
