"""Binary searches for the value at which a change starts to work. Every value returned was tried."""

from collections.abc import Callable, Iterable

from negotiator.advice.what_if import Trial

Works = Callable[[Trial], bool]


def largest(works: Callable[[int], bool], low: int, high: int, likely: Iterable[float] = ()) -> int | None:
    """Return the largest value in `low..high` that works. Each try costs a cycle, so `likely` ones go
    first.
    """
    if low > high or not works(low):
        return None
    guesses = sorted({int(guess) for guess in likely if low < guess <= high})
    if guesses:
        steps = [low, *guesses]
        low = steps[_bisect(lambda place: works(steps[place]), 0, len(guesses))]
        if low == high or not works(low + 1):
            return low
        low += 1
    return _bisect(works, low, high)


def smallest(works: Callable[[int], bool], low: int, high: int) -> int | None:
    """Return the smallest value in `low..high` that works. It is quickest when that lies near `low`."""
    if low > high or not works(high):
        return None
    step = 1
    while low + step <= high and not works(low + step - 1):
        low, step = low + step, step * 2
    return -_bisect(lambda negated: works(-negated), -min(high, low + step - 1), -low)


def _bisect(works: Callable[[int], bool], good: int, high: int) -> int:
    while good < high:
        middle = (good + high + 1) // 2
        good, high = (middle, high) if works(middle) else (good, middle - 1)
    return good
