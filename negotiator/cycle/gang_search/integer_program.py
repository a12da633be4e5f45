"""A small integer program, solved by HiGHS. Its work is bounded by a count of nodes, never by a clock."""

from collections.abc import Iterable, Mapping
from math import inf

import numpy as np

from negotiator.cycle.gang_search.problem import OutOfSteps, StepBudget

Terms = Mapping[int, float]
"""A linear sum: the factor of each variable."""


def total(variables: Iterable[int], factor: float = 1) -> dict[int, float]:
    return dict.fromkeys(variables, factor)


class IntegerProgram:
    """Whole-number variables, and bounds on linear sums of them."""

    def __init__(self) -> None:
        self._ranges: list[tuple[float, float]] = []
        self._rows: list[tuple[Terms, float, float]] = []

    def __len__(self) -> int:
        return len(self._ranges)

    def variable(self, most: float, least: float = 0) -> int:
        self._ranges.append((least, most))
        return len(self._ranges) - 1

    def greatest(self, terms: Terms) -> float:
        """The most that a sum can be, going by the variables' own ranges."""
        return sum(factor * self._ranges[variable][factor > 0] for variable, factor in terms.items())

    def at_most(self, terms: Terms, most: float) -> None:
        if self.greatest(terms) > most:
            self._rows.append((terms, -inf, most))

    def at_least(self, terms: Terms, least: float) -> None:
        self._rows.append((terms, least, inf))

    def solve(self, minimise: Terms, steps: StepBudget, node_steps: int) -> list[int] | None:
        """Return each variable's value, or None if there is no solution. Raises `OutOfSteps` if neither
        was found before `steps` ran out. Each node of branch and bound costs `node_steps`.
        """
        import highspy  # few cycles get this far, so the others need not load it

        solver = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
        options = {"output_flag": False, "threads": 1, "mip_max_nodes": max(1, steps.left // node_steps)}
        for name, value in options.items():
            solver.setOptionValue(name, value)
        count, rows = len(self), self._rows
        solver.addVars(count, *np.array(self._ranges, dtype=float).T.copy())
        every = np.arange(count, dtype=np.int32)
        solver.changeColsIntegrality(count, every, np.ones(count, dtype=np.uint8))
        solver.changeColsCost(count, every, np.array([minimise.get(n, 0) for n in range(count)], dtype=float))
        starts = np.cumsum([0, *(len(terms) for terms, _, _ in rows)], dtype=np.int32)
        solver.addRows(
            len(rows),
            np.array([least for _, least, _ in rows], dtype=float),
            np.array([most for _, _, most in rows], dtype=float),
            int(starts[-1]),
            starts[:-1],
            np.array([variable for terms, _, _ in rows for variable in terms], dtype=np.int32),
            np.array([factor for terms, _, _ in rows for factor in terms.values()], dtype=float),
        )
        solver.run()
        steps.left -= node_steps * max(1, solver.getInfo().mip_node_count)
        if solver.getSolution().value_valid:
            return [round(value) for value in solver.getSolution().col_value]
        if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return None
        raise OutOfSteps
