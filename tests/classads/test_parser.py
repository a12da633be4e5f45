import gc
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import classads
from classads import ParseError, nodes, templates
from classads.caching import BoundedCache
from classads.parser import parse, parse_old
from classads.unparser import unparse
from tests.shared import SHARED, needs_shared


def test_equal_trees_are_one_object():
    expr = parse("a + f(1, 'b')")
    assert expr is parse("a+f( 1,b ) // again") is pickle.loads(pickle.dumps(expr))
    assert len({parse(text) for text in ("1", "1.0", "true", '"1"', "0.0", "-0.0")}) == 6
    with pytest.raises(AttributeError):
        expr.operators = ("-",)


def test_threads_agree_on_each_node():
    def build(_):
        return [parse(f"raced_{number % 7} + {number}") for number in range(300)]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(build, range(4))
    assert all(other == first for other in others)


def test_a_node_that_nobody_holds_is_freed():
    expr = nodes.Unary("!", nodes.reference("held_by_nobody"))
    classads.ClassAd({"a": expr})["a"]
    watcher = weakref.ref(expr)
    del expr
    gc.collect()
    assert watcher() is None


def test_a_cache_forgets_past_its_budget():
    cache = BoundedCache(budget=10_000)
    for number in range(100):
        cache.put(number, "kept", size=1000)
    assert (cache.get(0), cache.get(99)) == (None, "kept")


def test_texts_that_differ_in_constants_are_parsed_once(monkeypatch):
    skeletons = []
    real = templates.parse_skeleton
    monkeypatch.setattr(templates, "parse_skeleton", lambda *args: skeletons.append(args) or real(*args))
    texts = [f'OnceOnly > -{number} && Site == "s{number % 3}" || x - {number}' for number in range(1, 50)]
    assert [unparse(parse(text)) for text in texts] == texts
    assert len(skeletons) == 1


def test_a_known_shape_still_checks_its_constants():
    parse('x < 10 && absTime("2025-01-01T00:00:00Z") < y')
    with pytest.raises(ParseError, match="1:5: an integer cannot start with 0"):
        parse('x < 010 && absTime("2025-01-01T00:00:00Z") < y')
    with pytest.raises(ParseError, match="not a date"):
        parse('x < 10 && absTime("soon") < y')


def test_literals_load_neither_lark_nor_numpy():
    script = (
        "import classads, sys\n"
        "values = [classads.evaluate(text) for text in ('-1', ' 2.5e3', 'TRUE', '\"a\"')]\n"
        "print(values, 'lark' in sys.modules, 'numpy' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert output.stdout == "[-1, 2500.0, True, 'a'] False False\n"


@pytest.mark.parametrize(
    ("text", "value"), [(r'"a\d\n"', r"a\d\n"), (r'"say \"hi\""', 'say "hi"'), (r'"C:\dir\"', "C:\\dir\\")]
)
def test_old_syntax_keeps_backslashes(text, value):
    assert parse_old(text) is nodes.literal(value)
    assert unparse(parse_old(text), old=True) == text


def test_old_syntax_prints_as_long_form_ads_do():
    assert unparse(parse("a is 0.35 || b isnt 2.0"), old=True) == "a =?= 0.35 || b =!= 2.0"


def test_odd_names_read_back():
    expr = parse("MY.'two words' + 'true' + ['a\\'b' = 1].'is'")
    assert parse(unparse(expr)) is expr


def test_an_error_shows_line_column_caret_and_fix():
    with pytest.raises(ParseError) as caught:
        parse('Memory > 1024 &&\n  Owner = "alice"')
    assert str(caught.value).splitlines() == [
        "2:9: unexpected '='",
        '      Owner = "alice"',
        "            ^",
        "fix: compare with ==, or with =?= to mind case and undefined",
    ]


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("", 1, "is empty"),
        ("a &&", 5, "ends too soon"),
        ('f("(", (a)', 2, "this ( is never closed"),
        ('a == "b', 6, "string is never closed"),
        ("a /* b", 3, "comment is never closed"),
        ("a > 2GB", 6, "no unit"),
        ("a and b", 3, "write &&"),
        ("not a", 5, "write !"),
        ("$(START) && a", 1, "$(MACRO)"),
        ("a == \u201cb\u201d", 6, "straight quotes"),
        ("a ?: !b", 6, "parentheses"),
        ("a + 5.", 5, "digit after"),
        ("a.1", 3, "unexpected '1'"),
    ],
)
def test_errors_name_the_likely_cause(text, column, message):
    with pytest.raises(ParseError) as caught:
        parse(text)
    assert (caught.value.line, caught.value.column) == (1, column)
    assert message in str(caught.value)


def test_an_error_in_a_long_line_is_short_and_safe_for_a_terminal():
    with pytest.raises(ParseError) as caught:
        parse("a + " * 500 + '@ "\x1b[2J"' + " + a" * 500)
    _, excerpt, caret = str(caught.value).splitlines()
    assert excerpt[caret.index("^")] == "@"
    assert len(excerpt) < 120
    assert "\x1b" not in excerpt


@needs_shared
def test_every_expression_of_real_ads_parses_and_reads_back():
    ads = [ad for path in (SHARED / "real" / "ads").iterdir() for ad in classads.read(path)]
    sources = {entry.source for ad in ads for entry in ad.entries if entry.source}
    assert len(sources) > 100
    for source in sources:
        printed = unparse(parse_old(source))
        assert unparse(parse(printed)) == printed


@pytest.mark.parametrize("text", ["{ GPU_a,GPU_b }", "{a}", "{ a, TRUE }", "{ Undefined }"])
def test_a_list_of_names_is_what_the_grammar_makes_of_it(text):
    assert parse(text) is parse(f" {text}")
