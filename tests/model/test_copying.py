import attrs
import pytest

from negotiator.model.copying import evolve
from negotiator.model.memory import Account


def test_a_copy_is_the_one_that_attrs_makes():
    account = Account(2.0, factor=10.0, usage=3.0)
    assert evolve(account, factor=None, slots=3) == attrs.evolve(account, factor=None, slots=3)


def test_a_name_that_is_no_field_is_refused():
    with pytest.raises(TypeError, match="Account has no field usgae"):
        evolve(Account(), usgae=3)
