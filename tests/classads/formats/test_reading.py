import gc
import subprocess
import sys

import pytest
from hypothesis import given

from classads import ERROR, ClassAd
from classads.errors import InputError
from classads.formats.long import LineReader
from classads.formats.reading import read, read_ads
from classads.formats.writing import write
from classads.parser import parse, parse_old
from tests.classads import strategies

TWO = [ClassAd({"A": 1, "B": "é"}), ClassAd({"A": 2})]
BANNER = "\n\n-- Schedd: ap.example.org : <10.0.0.1:9618?... @ 07/05/26 21:20:00\n"


@pytest.mark.parametrize("form", ["long", "new", "json", "xml"])
class TestEveryFormat:
    def test_banners_and_comments_above_the_ads_are_skipped(self, form):
        assert read_ads("\ufeff# saved on Monday" + BANNER + write(TWO, form)) == TWO

    def test_the_output_of_two_queries_is_one_file(self, form):
        assert read_ads(BANNER + write(TWO, form) + BANNER + write(TWO, form)) == TWO + TWO

    def test_no_ads_are_read_as_none(self, form):
        assert read_ads(write([], form)) == []

    def test_a_file_saved_on_windows(self, form, tmp_path):
        (tmp_path / "ads").write_text(write(TWO, form), encoding="utf-16", newline="\r\n")
        assert read(tmp_path / "ads") == TWO

    def test_text_stays_text(self, form):
        ad = ClassAd({"A": r'\/Expr(1)\/ "x" <s> ]; [', "B": "/Expr(1)/", "C": "caf\udce9", "D": "C:\\"})
        assert read_ads(write([ad], form)) == [ad]

    def test_a_line_break_in_a_string_adds_no_attribute(self, form):
        (ad,) = read_ads(write([ClassAd({"Args": 'x"\nOwner = "root"\r\n\nB = "'})], form))
        assert list(ad) == ["Args"]


@pytest.mark.parametrize("form", ["new", "json", "xml"])
@given(text=strategies.ads())
def test_any_ad_survives_being_written(form, text):
    ad = ClassAd(text).updated({"Name": "x"})
    assert write(read_ads(write([ad], form)), "xml") == write([ad], "xml")


@given(text=strategies.expressions())
def test_the_short_cuts_of_the_long_reader_agree_with_the_parser(text):
    try:
        expected = parse_old(text)
    except InputError:
        with pytest.raises(InputError):
            read_ads(f"A = 0\nA = {text}")
    else:
        assert read_ads(f"A = 0\nA = {text}")[0].expr("A") is expected


@pytest.mark.parametrize("text", ["[]", "[\n]\n", "{ }"])
def test_an_empty_list_holds_no_ads(text):
    assert read_ads(text) == []


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('A = x + 1\n\n\nA = x + 2\nB = "b"\n\nA = x + 02\n', "f:7:9: in A: "),
        ("A = { 1,2 }\n\nA = { 1,is }\n", "f:3:"),
        ("A = 1\n\n# note\nOwner alice\n", "f:4: expected `Name = expression`"),
        ("A = 1\nB =\n", "f:2: B has no value"),
        ("[ A = 1 ]\n[ A = 1;\n  B = 2 + ; ]\n", "f:3:11: "),
        ("{ [ A = 1 ],\n [ A = 2 ]\n", "f:1:1: this list of ads never ends"),
        (BANNER + '[{"A": 1},\n {"A": 1,\n  "B": "\\/Expr(1 +)\\/"}]', "f:6:3: in B: "),
        ('[{"A": 1},\n {"A": }]', "f:2:8: bad JSON"),
        ('<classads>\n<c>\n<a n="A"><i>x</i></a></c></classads>', "f:3: <i> holds 'x'"),
        ('<classads>\n<c>\n<a n="A"><i>1</i></a>', "f:3: bad XML"),
        ("<html>\n<body>", "f:1: <html> does not belong here"),
    ],
)
def test_a_fault_is_reported_with_its_place(text, place):
    with pytest.raises(InputError) as refusal:
        read_ads(text, "f")
    assert str(refusal.value).startswith(place)
    assert gc.isenabled()


def test_lines_are_counted_across_the_pieces_of_a_large_file(tmp_path):
    (tmp_path / "jobs.ads").write_text("".join(f"Id = {n}\nB = 1\n\n" for n in range(70_000)) + "Id = (\n")
    with pytest.raises(InputError, match=r"jobs\.ads:210001:"):
        read(tmp_path / "jobs.ads")


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE c [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><c><a n="A"><s>&b;</s></a></c>',
        '<c><a n="A">' + "<l>" * 100_000,
        '{"A":' + "[" * 100_000 + "]" * 100_000 + "}",
        '{"A":' + "[" * 600 + "]" * 600 + "}",
        "[A=" * 20_000 + "1" + "]" * 20_000,
        "A = " + "(" * 20_000 + "1" + ")" * 20_000,
    ],
    ids=["entities", "xml", "json", "json within the decoder's reach", "new", "long"],
)
def test_entities_and_deep_nesting_are_refused(text):
    with pytest.raises(InputError, match=r"entities|nested"):
        read_ads(text)


def test_equal_lines_share_an_entry_and_equal_names_a_layout():
    first, second = read_ads("A = 1\nB = A + 1\n\nA = 2\nB = A + 1\n")
    assert first.entry("b") is second.entry("b")
    assert first.layout is second.layout


def test_unchecked_bad_syntax_is_error_when_evaluated():
    (ad,) = read_ads("A = 1 +\nB = isError(A)\n", checked=False)
    assert ad["A"] is ERROR
    assert ad.expr("B") is parse("isError(A)")
    assert ad["B"] is True


def test_a_reader_that_is_kept_does_not_grow_for_ever():
    reader = LineReader()
    for number in range(1, 100):
        reader.ads([f"A = {number * 1000 + line}" for line in range(1000)])
    assert len(reader) < 70_000


def test_literals_are_read_and_printed_without_lark_or_numpy():
    script = """
import sys
from classads.formats.reading import read_ads
from classads.formats.writing import write
ads = read_ads('A = 1\\nB = "x"\\nC = 0.5\\nD = true\\n') + read_ads("E = A + 1", checked=False)
print(ads[0]["A"], ads[1], write(ads), write(ads[:1], "json"), write(ads[:1], "xml"), write(ads, "new"))
assert not {"lark", "numpy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
