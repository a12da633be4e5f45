import gzip
import io
import sys

import pytest

from classads.errors import InputError
from classads.files import read_text

TEXT = 'Owner = "zoë"\nCpus = 1\n'


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "file").write_bytes(data)
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
)
def test_a_file_reads_the_same_however_it_was_saved(saved, encoding, newline, pack):
    assert read_text(saved(pack(TEXT.replace("\n", newline).encode(encoding)))) == TEXT


def test_characters_and_line_ends_survive_the_cuts_between_pieces(saved):
    text = "é\r\nab" * 200_000
    assert read_text(saved(gzip.compress(text.encode()) * 2)) == text.replace("\r", "") * 2


def test_bytes_that_are_not_utf8_are_kept(saved):
    assert read_text(saved(b"caf\xe9")).encode(errors="surrogateescape") == b"caf\xe9"


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    assert read_text("-") == TEXT


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(TEXT.encode())[:-6], "damaged or cut short"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "not a text file"),
        (TEXT.encode("utf-16")[:-1], "cannot read it"),
        (gzip.compress(b" " * 2**24) * 12, "expands more than"),
    ],
    ids=["cut gzip", "binary", "cut UTF-16", "gzip bomb"],
)
def test_what_is_no_sound_text_is_refused(saved, data, cause):
    with pytest.raises(InputError, match=f"file: .*{cause}"):
        read_text(saved(data))


def test_a_file_past_the_limit_is_refused(saved):
    with pytest.raises(InputError, match="more than 10 bytes"):
        read_text(saved(b"x" * 11), limit=10)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match="absent: cannot read it: No such file"):
        read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="Is a directory"):
        read_text(tmp_path)
