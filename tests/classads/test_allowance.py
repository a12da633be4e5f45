import pytest

from classads import ERROR, evaluate
from classads.allowance import AllowanceSpent, EvaluationAllowance, NoLongerWanted

AD = {"L": [{"x": 1}] * 50}
COSTLY = "sum(evalInEachContext(sum(evalInEachContext(x + x, L)), L))"


def test_cheap_evaluations_are_free_and_costly_ones_use_up_the_allowance():
    with EvaluationAllowance(total=1000):
        assert [evaluate("1 + size(L)", AD) for _ in range(1000)] == [51] * 1000
        assert evaluate(COSTLY, AD) == 5000
        with pytest.raises(AllowanceSpent):
            evaluate(COSTLY, AD)
    assert evaluate(COSTLY, AD) == 5000


def test_an_evaluation_past_its_own_limit_is_an_error_and_is_counted():
    with EvaluationAllowance(each=1000) as allowance:
        assert (evaluate(COSTLY, AD), evaluate("size(L)", AD), allowance.overruns) == (ERROR, 50, 1)


def test_evaluation_stops_when_an_enclosing_caller_has_gone():
    with EvaluationAllowance(is_unwanted=lambda: True), EvaluationAllowance(), pytest.raises(NoLongerWanted):
        evaluate("size(L)", AD)
