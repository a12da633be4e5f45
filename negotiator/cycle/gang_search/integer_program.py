"""A small integer program, solved by HiGHS. Its work is bounded by a count of nodes, never by a clock."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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

    def solve(self, minimise: Terms, steps: StepBudget, node_steps: int) -> Sequence[int] | None:
        """Return each variable's value, or None if there is no solution. Raises `OutOfSteps` if neither
        was found before `steps` ran out. Each node of branch and bound costs `node_steps`.
        """
        rows = self._rows
        arrays = (
            np.array(self._ranges, dtype=float),
            np.array([minimise.get(variable, 0) for variable in range(len(self))], dtype=float),
            np.array([(least, most, len(terms)) for terms, least, most in rows], dtype=float),
            np.array([term for terms, _, _ in rows for term in terms.items()], dtype=float),
        )
        answer = _solved(*(array.tobytes() for array in arrays), max(1, steps.left // node_steps))
        steps.left -= node_steps * max(1, answer.nodes)
        if answer.values is None and not answer.is_impossible:
            raise OutOfSteps
        return answer.values


class _Answer(NamedTuple):
    values: tuple[int, ...] | None
    is_impossible: bool
    nodes: int


@lru_cache(maxsize=64)
def _solved(ranges: bytes, costs: bytes, rows: bytes, terms: bytes, most_nodes: int) -> _Answer:
    """Run the solver. It is cached, since a waiting gang asks the same until the pool changes."""
    import highspy  # few cycles get this far, so the others need not load it

    solver = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
    for name, value in {"output_flag": False, "threads": 1, "mip_max_nodes": most_nodes}.items():
        solver.setOptionValue(name, value)
    least, most = _columns(ranges, 2)
    count, every = len(least), np.arange(len(least), dtype=np.int32)
    solver.addVars(count, least, most)
    solver.changeColsIntegrality(count, every, np.ones(count, dtype=np.uint8))
    solver.changeColsCost(count, every, _columns(costs, 1)[0])
    (least, most, lengths), (variables, factors) = _columns(rows, 3), _columns(terms, 2)
    starts = (np.cumsum(lengths) - lengths).astype(np.int32)
    solver.addRows(len(least), least, most, len(factors), starts, variables.astype(np.int32), factors)
    solver.run()
    solution = solver.getSolution()
    return _Answer(
        tuple(map(round, solution.col_value)) if solution.value_valid else None,
        solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible,
        solver.getInfo().mip_node_count,
    )


def _columns(table: bytes, width: int) -> NDArray[np.float64]:
    return np.frombuffer(table).reshape(-1, width).T.copy()
