"""Keeps an expression that runs to the work limit from doing so for each of thousands of rows."""

from classads.functions.registry import Function
from classads.limits import COSTLY_STEPS, MAX_COLUMN_STEPS, MAX_STEPS, Budget
from classads.values import ERROR, Value


class Allowance:
    """What the costly evaluations of one column may still spend. After that, its other rows are error."""

    def __init__(self) -> None:
        self.is_spent = False
        self._left = MAX_COLUMN_STEPS

    def charge(self, steps: int) -> None:
        if steps > COSTLY_STEPS:
            self._left -= steps
            self.is_spent = self._left < 0

    def call(self, function: Function, *values: Value) -> Value:
        if self.is_spent:
            return ERROR
        budget = Budget()
        value = function.call_within(budget, values)
        self.charge(MAX_STEPS - budget.steps)
        return value
