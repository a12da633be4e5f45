import pytest

from negotiator.pools.clock import SteadyClock


@pytest.mark.parametrize(("jump", "after_a_minute"), [(60, 1066), (-60, 1054)])
def test_a_jump_is_made_up_at_a_tenth_of_a_second_each_second(jump, after_a_minute):
    elapsed = error = 0
    clock = SteadyClock(lambda: 1000 + elapsed + error, lambda: elapsed)
    error = jump
    assert clock.seconds() == 1000
    elapsed = 60
    assert clock.seconds() == after_a_minute
    elapsed = 900
    assert clock.seconds() == 1900 + jump
