"""`queue from table` reads a table as people save it."""

import pytest

from classads.errors import InputError
from negotiator.workloads.reading import read_jobs

CLEAN = "name,rate\nfirst,0.5\nsecond,1500\n"


@pytest.fixture
def queued(tmp_path):
    def read(table, statement="from table"):
        (tmp_path / "t.csv").write_text(table)
        (tmp_path / "t.sub").write_text(f"executable = x\nargs = $(name) $(rate)\nqueue {statement} t.csv\n")
        workload = read_jobs(tmp_path / "t.sub", owner="ann", cwd=tmp_path)
        return [job["Args"] for job in workload.ads], "\n".join(workload.warnings)

    return read


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        *((CLEAN.replace(",", mark), "") for mark in (",", ";", "\t", " | ", ", ")),
        ("sep=:\n" + CLEAN.replace(",", ":"), ""),
        ("\n,\n" + CLEAN.replace("\n", ",\r\n") + ",,\n", ""),
        ("| name | rate |\n|---|---|\n| first | 0.5 |\n| second | 1500 |\n", ""),
        ("Sweep\n\n" + CLEAN, "line 1 of t.csv is read as a title"),
        ("Rates, by run;\n" + CLEAN.replace(",", ";"), "line 1 of t.csv is read as a title"),
        (CLEAN + "Total,1500.5\n", "line 4 of t.csv is read as a row of totals"),
        (CLEAN.replace("second", "name,rate\nsecond"), "line 3 of t.csv repeats the header"),
    ],
)
def test_a_table_reads_like_the_clean_one(queued, table, warning):
    arguments, warnings = queued(table)
    assert arguments == ["first 0.5", "second 1500"]
    assert warning in warnings if warning else not warnings


def test_rows_that_only_look_odd_are_jobs(queued):
    assert queued('name,rate\ntotal,1\n"a,b",2\nc|d,3\n') == (["total 1", "a,b 2", "c|d 3"], "")
    assert queued("name\na|b\nc\n") == (["a|b", "c"], "")


def test_named_variables_need_no_header_and_skip_one(queued):
    assert queued("a;1\nb;2\n", "name, rate from table") == (["a 1", "b 2"], "")
    assert queued("Rate,Name\n1,a\n", "name, rate from table") == (["a 1"], "")


def test_what_may_be_misread_is_warned_of(queued):
    assert "number with a comma" in queued("name;rate\na;0,5\n")[1]
    assert "no value for size" in queued("name,rate,size\na,1,2\nb,1\n")[1]
    assert "semicolons" in queued("a;1\n", "name, rate from")[1]
    assert "line 2 of t.csv has no value for name" in queued("name,rate\n,1/s\na,1\n")[1]
    assert "'Sweep' has no value for rate" in queued("Sweep\na,1\n", "name, rate from")[1]
    assert "rate gets ',1', with its comma" in queued("a ,1\n", "name, rate from")[1]


def test_the_lines_of_a_cell_stay_apart(queued):
    arguments, warning = queued('name,rate\n"north\nsite",1\n')
    assert arguments == ["north site 1"] and "a cell of several lines" in warning


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("run name,rate\na,b\n", "t.csv:1.*'run name' of column 1 cannot name a variable"),
        ("name,Name\na,b\n", "t.csv:1.*another column"),
        (CLEAN + "third,1,2\n", "t.csv:4.*3 cells"),
        (CLEAN + "Exported on Monday\n", "t.csv:4.*1 cells"),
    ],
)
def test_a_fault_is_named_with_its_line(queued, table, message):
    with pytest.raises(InputError, match=message):
        queued(table)
