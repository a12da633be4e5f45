"""What one expression may cost. docs/reference/limits.md says what happens past each limit."""

MAX_EXPRESSION_LENGTH = 2**22
MAX_TOKENS = 200_000
MAX_NESTING = 400

MAX_REFERENCE_DEPTH = 200
MAX_STEPS = 1_000_000
CHARACTERS_PER_STEP = 16
MAX_STRING_LENGTH = 2**20

COSTLY_STEPS = 20_000
MAX_COLUMN_STEPS = 5_000_000

MAX_PATTERN_STEPS = 1_000_000
MAX_PATTERN_SUBJECT = 2**16


class Abandoned(Exception):
    """An evaluation passed a limit. The whole expression is then ERROR, and not only the costly part."""


class Budget:
    """The work that an evaluation may still do. A step is about one node."""

    __slots__ = ("steps",)

    def __init__(self) -> None:
        self.steps = MAX_STEPS

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise Abandoned
