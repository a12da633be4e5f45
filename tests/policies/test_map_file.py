import pytest

from classads.errors import InputError
from policies.map_file import MapFile

RULES = r"""
# hosts first
SSL "^/CN=([a-z]+)\.example\.org$" \1@hosts
ssl /^\/CN=ANN/i ann
SSL /CN=bob bob@example.org
FS (.*) \1@local
"""


def test_every_key_is_a_pattern_by_default():
    rules = MapFile().parse(RULES, "map")
    assert rules.canonical("SSL", "/CN=cm.example.org") == "cm@hosts"
    assert rules.canonical("SSL", "/O=x/CN=bobby") == "bob@example.org"
    assert rules.canonical("fs", "carol") == "carol@local"
    assert rules.canonical("SSL", "/CN=ann") is None
    assert rules.canonical("TOKEN", "carol") is None


def test_with_literal_keys_only_slashes_make_a_pattern():
    rules = MapFile(literal_keys=True).parse('* "a b" 1\n* /^A/i 2\n* al 3\n* b. 4\n* b. 5', "map")
    assert [rules.canonical("*", name) for name in ("a b", "al", "b.", "bx")] == ["1", "2", "4", None]


def test_the_shortest_prefix_wins():
    rules = MapFile(literal_keys=True, prefixes=True).parse("* /a/b long\n* /a short", "map")
    assert [rules.canonical("*", name) for name in ("/a/b/c", "/b")] == ["short", None]


def test_a_file_from_another_system_includes_a_folder(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "1").write_text("FS ann first")
    (tmp_path / "more" / "0.rpmsave").write_text("FS ann stale")
    (tmp_path / "map").write_text("\ufeff@include more\r\n\r\nFS .* other\r\n")
    rules = MapFile().read(str(tmp_path / "map"))
    assert [rules.canonical("FS", name) for name in ("ann", "bob")] == ["first", "other"]


@pytest.mark.parametrize("line", ["SSL ann", "SSL (ann ann", "@include more"])
def test_a_line_that_cannot_be_used_is_named(line):
    with pytest.raises(InputError, match="map:2: this line"):
        MapFile().parse(f"\n{line}", "map")
