"""The exceptions for bad input."""

_EXCERPT_WIDTH = 100


class InputError(Exception):
    """Input that cannot be used: where it is, what is wrong, and how to fix it. Lines and columns count from
    1.
    """

    def __init__(
        self,
        cause: str,
        *,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
        fix: str | None = None,
        source_line: str | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.line = line
        self.column = column
        self.fix = fix
        self.source_line = source_line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        lines = [f"{place}: {self.cause}" if place else self.cause]
        if self.source_line:
            lines += _excerpt(self.source_line, self.column)
        if self.fix:
            lines.append(f"fix: {self.fix}")
        return "\n".join(lines)


class ParseError(InputError):
    """Text that is not a ClassAd expression."""


def _excerpt(source_line: str, column: int | None) -> list[str]:
    """The part of a line around a column, safe for a terminal, with a caret under it."""
    start = max(0, (column or 1) - 1 - _EXCERPT_WIDTH * 2 // 3)
    end = start + _EXCERPT_WIDTH
    shown = "".join(char if char.isprintable() else " " for char in source_line[start:end])
    lead = "    ..." if start else "    "
    lines = [lead + shown + ("..." if end < len(source_line) else "")]
    if column is not None:
        lines.append(" " * (len(lead) + column - 1 - start) + "^")
    return lines
