"""Functions of strings. As in HTCondor, lengths and offsets count bytes."""

from collections.abc import Callable

from classads.functions.conversions import to_string
from classads.functions.registry import Undefined, function, metered
from classads.limits import MAX_STRING_LENGTH, Abandoned, Budget
from classads.values import ERROR, UNDEFINED, Special, Value, fold_case, from_bytes, to_bytes, wrapped

_BLANKS = b" \t\n\r\f\v"


def concatenate(texts: list[str], separator: str = "") -> str:
    if sum(map(len, texts)) + len(separator) * len(texts) > MAX_STRING_LENGTH:
        raise Abandoned
    text = separator.join(texts)
    # Encoding and decoding rejoins the bytes of a character that substr cut apart.
    return text if text.isascii() else from_bytes(to_bytes(text))


@function("strcat")
def strcat(*values: Value) -> Value:
    texts = []
    for text in map(to_string, values):
        if isinstance(text, Special):
            return text
        texts.append(text)
    return concatenate(texts)


@function("join")
def join(*values: Value) -> Value:
    """join(separator, items...), join(separator, list) or join(list). Undefined items are left out."""
    if len(values) in (1, 2) and isinstance(values[-1], list):
        values = (values[0] if len(values) == 2 else "", *values[-1])
    converted = list(map(to_string, values))
    if ERROR in converted:
        return ERROR
    texts = [text for text in converted[1:] if isinstance(text, str)]
    if not texts:
        return UNDEFINED if UNDEFINED in converted else ""
    first = next((at for at, text in enumerate(texts) if text), len(texts))
    return concatenate(texts[first:], converted[0] if isinstance(converted[0], str) else "")


@function("toLower")
def to_lower(value: Value) -> Value:
    text = to_string(value)
    return text if isinstance(text, Special) else fold_case(text)


@function("toUpper")
def to_upper(value: Value) -> Value:
    text = to_string(value)
    return text if isinstance(text, Special) else from_bytes(to_bytes(text).upper())


@function("substr", undefined=Undefined.WINS)
def substr(text: str, offset: int, length: int | None = None) -> Value:
    return from_bytes(to_bytes(text)[wrapped(offset, bits=32) :][: length and wrapped(length, bits=32)])


def compare_as_strings(left: Value, right: Value, order: Callable[[bytes, bytes], Value]) -> Value:
    first, second = to_string(left), to_string(right)
    if isinstance(first, Special) or isinstance(second, Special):
        return ERROR
    return order(to_bytes(first), to_bytes(second))


def _sign(first: bytes, second: bytes) -> int:
    return (first > second) - (first < second)


@function("strcmp", undefined=Undefined.WINS)
def strcmp(left: Value, right: Value) -> Value:
    return compare_as_strings(left, right, _sign)


@function("stricmp", undefined=Undefined.WINS)
def stricmp(left: Value, right: Value) -> Value:
    return compare_as_strings(left, right, lambda first, second: _sign(first.lower(), second.lower()))


@metered("split")
def split(budget: Budget, text: str, separators: str = ", \t") -> Value:
    """Empty items are dropped, except where one separator other than a blank comes twice running."""
    budget.spend(len(text) // 2)
    data, cuts = to_bytes(text), set(to_bytes(separators))
    items: list[Value] = []
    start, previous = 0, None
    for at in [at for at, byte in enumerate(data) if byte in cuts]:
        if at > start or data[at] == previous:
            items.append(from_bytes(data[start:at]))
        if data[at] not in _BLANKS:
            previous = data[at]
        start = at + 1
    return [*items, from_bytes(data[start:])] if start < len(data) else items


@function("splitUserName")
def split_user_name(name: str) -> Value:
    user, _, domain = name.partition("@")
    return [user, domain]


@function("splitSlotName")
def split_slot_name(name: str) -> Value:
    slot, at, machine = name.partition("@")
    return [slot, machine] if at else ["", name]
