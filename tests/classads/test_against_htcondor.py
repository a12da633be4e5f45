"""Generated expressions mean and print the same here as in HTCondor's own library."""

import pytest
from hypothesis import given, settings

from classads.parser import parse
from classads.unparser import display, unparse
from tests.classads.oracle import ours, their_print, theirs
from tests.classads.strategies import ads, expressions


@settings(max_examples=300)
@given(expressions(containers=False), ads(containers=False), ads(containers=False))
def test_values_agree_in_a_match(text, my, target):
    assert ours(text, my, target) == theirs(text, my, target)


@settings(max_examples=300)
@given(expressions())
def test_lists_and_nested_ads_agree(text):
    my, target = '[a = 1; b = {2, "x"}; c = [d = 2.5]]', "[d = 4; e = [a = 5]]"
    assert ours(text, my, target) == theirs(text, my, target)


@settings(max_examples=300)
@given(expressions())
def test_printing_agrees_and_reads_back(text):
    printed = unparse(parse(text))
    assert display(parse(text)) == their_print(text)
    assert unparse(parse(printed)) == printed


@pytest.mark.parametrize(
    "text",
    [
        r'regexp("\\x{61}\\x9", "a\t")',
        r'regexp("\\u0041", "A")',
        r'regexp("\\Q\\x41\\E", "\\x41")',
        r'regexp("^\\C\\C$", "é")',
        'replaceAll("b*", "abc", "-")',
        'replaceAll("^", "abc", "-")',
        'regexps("(a)(x)?(b)", "ab", "\\\\2\\\\3")',
        'versioncmp("é", "a")',
        'substr("abc", 4294967297)',
        'strcat(substr("é", 0, 1), substr("é", 1)) == "é"',
        "2.5 * relTime(90)",
        'mergeEnvironment("B=1 A=\'x y\'", undefined, "B=2")',
        'envV1ToV2("|B=1|A=2;3")',
    ],
)
def test_corners_of_functions_agree(text):
    assert ours(text) == theirs(text)


@pytest.mark.parametrize("test", ["MY.Need", "Need", "Big", "MY.Missing", "TARGET.Theirs", "Memory > 1"])
@pytest.mark.parametrize("devices", ["TARGET.Devices", "Devices", "MY.Devices"])
def test_counting_matching_devices_agrees(test, devices):
    job = "[Need = Memory >= Least; Least = 2]"
    slot = "[Devices = {One, Two}; One = [Memory = 1]; Two = [Memory = 4; Big = true]; Theirs = Memory < 2]"
    text = f"countMatches({test}, {devices})"
    assert ours(text, job, slot) == theirs(text, job, slot)
