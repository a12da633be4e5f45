import pytest
from hypothesis import given
from hypothesis import strategies as st

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.packing import pack, unpack

scalars = st.booleans() | st.integers(-(2**63) + 1, 2**63 - 1) | st.floats(allow_nan=False)
texts = st.text(st.sampled_from('a"\\\n\t é=;#\udcff'))


@given(st.lists(st.dictionaries(st.sampled_from(["A", "b", "odd name"]), scalars | texts | st.lists(texts))))
def test_values_come_back_exactly(contents):
    ads = [ClassAd(content) for content in contents]
    assert unpack(pack(ads)) == unpack(pack(ads), checked=True) == ads


def test_expressions_come_back_exactly():
    ad = ClassAd(
        r"""[ A = x =?= 0.1 + 1e-300; B = regexp("\\d\"", 'a b'); C = [ d = {error} ]; D = undefined ]"""
    )
    assert unpack(pack([ad])) == [ad]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"attributes": [], "ads": [[0]]}',
        '{"attributes": [[1, 2]], "ads": [[0]]}',
        '{"attributes": [["a", {"long": "1 +"}]], "ads": [[0]]}',
        '{"attributes": [["a", {"new": 5}]], "ads": [[0]]}',
        "[" * 100_000,
    ],
    ids=lambda text: text[:50],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        unpack(text, checked=True)
