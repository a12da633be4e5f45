"""What one expression may cost. docs/classads.md says what happens past each limit."""

MAX_EXPRESSION_LENGTH = 2**22
MAX_TOKENS = 200_000
MAX_NESTING = 400

MAX_REFERENCE_DEPTH = 200
MAX_STEPS = 1_000_000
CHARACTERS_PER_STEP = 64
MAX_STRING_LENGTH = 2**22

MAX_PATTERN_STEPS = 1_000_000
MAX_PATTERN_SUBJECT = 2**17


class Abandoned(Exception):
    """Evaluation passed a limit. The whole expression is then ERROR, whatever encloses the costly part."""
