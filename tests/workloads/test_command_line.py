import pytest
from hypothesis import given
from hypothesis import strategies as st

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.workloads.command_line import arguments, environment, join_words, split_words


def test_the_new_attributes_have_quotes_and_beat_the_old_ones():
    job = ClassAd(
        {"Arguments": "a 'b c' 'it''s' ''", "Args": "old", "Environment": "A='x y' B==", "Env": "C=1"}
    )

    assert arguments(job) == ["a", "b c", "it's", ""]
    assert environment(job) == {"A": "x y", "B": "="}


def test_the_old_attributes_have_no_quotes():
    job = ClassAd({"Args": "a  'b c'", "Env": "A=x y; B='1';"})

    assert arguments(job) == ["a", "'b", "c'"]
    assert environment(job) == {"A": "x y", "B": "'1'"}


def test_a_job_may_have_neither():
    assert (arguments(ClassAd()), environment(ClassAd())) == ([], {})


@pytest.mark.parametrize(("text", "cause"), [("A='b", "never closed"), ("A", "does not set a variable")])
def test_a_malformed_environment_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        environment(ClassAd({"Environment": text}))


@given(st.lists(st.text("a '\"\n\t\\\xa0")))
def test_any_words_survive_quoting(words):
    assert split_words(join_words(words)) == words
