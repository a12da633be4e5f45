import pickle

import pytest
from hypothesis import given

from classads import ClassAd, ParseError
from classads.parser import parse
from tests.classads import strategies

SLOT = ClassAd('Name = "slot1"\nCpus = 4\nLoad = 0.5\nIdle = true\nHalf = Cpus / 2\nDisk = 8.0\n')


def test_names_are_found_in_any_case_and_looking_one_up_evaluates_it():
    assert SLOT["HALF"] == 2
    assert SLOT.text("half") == "Cpus / 2"
    assert list(SLOT)[:2] == ["Name", "Cpus"]
    assert SLOT.get("Memory") is SLOT.expr("Memory") is SLOT.text("Memory") is None
    with pytest.raises(KeyError):
        SLOT["Memory"]


def test_in_a_mapping_a_str_is_a_string():
    assert dict(ClassAd({"A": "1 + 1", "B": parse("1 + 1"), "C": [1, "x"]})) == {
        "A": "1 + 1",
        "B": 2,
        "C": [1, "x"],
    }


def test_typed_getters_give_the_default_for_another_type():
    names = ["Name", "Cpus", "Load", "Idle", "Half", "Disk", "Memory"]
    assert [SLOT.number(name, -1) for name in names] == [-1, 4, 0.5, -1, 2, 8.0, -1]
    assert [SLOT.integer(name) for name in names] == [None, 4, None, None, 2, 8, None]
    assert [SLOT.string(name) for name in names] == ["slot1", *[None] * 6]
    assert [SLOT.flag(name) for name in names] == [False, *[True] * 5, False]


def test_a_changed_ad_is_a_new_one():
    assert SLOT.updated({"CPUS": 8, "Memory": 1}).projected(["half", "cpus", "memory", "gpus"]) == ClassAd(
        "[ Half = Cpus / 2; Cpus = 8; Memory = 1 ]"
    )
    assert "Cpus" not in SLOT.without("cpus")
    assert SLOT["Half"] == 2


def test_equal_ads_hash_alike_whatever_their_order_spelling_and_origin():
    assert len({ClassAd("a = 1\nB = a+1"), ClassAd({"b": parse("a + 1"), "A": 1})}) == 1
    assert ClassAd({"A": 1}) != ClassAd({"A": 1.0})


def test_signatures_tell_apart_what_the_language_does():
    values = ["1", "1.0", "true", '"1"', '"a"', '"A"', "0", "0.0", "-0.0", "false", "undefined", "{1}", "x"]
    ads = [ClassAd(f"A = {value}") for value in values] + [ClassAd("B = 1"), ClassAd("C = 1")]
    assert len({ad.signature(("a", "b")) for ad in ads}) == len(ads)


def test_signatures_ignore_other_names_and_how_the_ad_was_made():
    other = ClassAd({"half": parse("Cpus/2"), "load": 0.5, "idle": True, "Name": "slot2"})
    keys = ("load", "half", "memory", "idle")
    assert other.signature(keys) == SLOT.signature(keys)


@given(strategies.ads())
def test_an_ad_reads_back_from_its_text(text):
    ad = ClassAd(text)
    assert str(ClassAd(str(ad))) == str(ad)
    assert pickle.loads(pickle.dumps(ad)) == ad


def test_long_form_escapes_are_respelled_in_new_syntax():
    ad = ClassAd('A = regexp("\\d", B) // digits\nB = "C:\\1"\nC = A =?= true')
    assert ClassAd(str(ad)) == ad


def test_text_with_two_ads_is_refused():
    with pytest.raises(ParseError, match="expected one ad, found 2"):
        ClassAd("[ A = 1 ] [ A = 2 ]")
