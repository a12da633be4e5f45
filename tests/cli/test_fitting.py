from negotiator.cli.fitting import coloured, fitted
from negotiator.cli.views.table import TableColumn, right, table

COLUMNS = [TableColumn("ID"), TableColumn("HOST"), right("CPUS"), TableColumn("ST"), TableColumn("REASON")]
LINES = table(COLUMNS, [["1234.567", "slot1_1@" + "long-name." * 6, 128, "H", "too-big"]])


def test_a_wide_table_keeps_every_column_and_marks_what_is_cut():
    assert list(fitted(["a title that is longer than any terminal is wide", LINES[0], "", LINES[1]], 40)) == [
        "a title that is longer than any terminal is wide",
        "ID       HOST            CPUS ST REASON",
        "",
        "1234.567 slot1_1@long-n…  128 H  too-big",
    ]


def test_a_table_that_fits_is_left_whole():
    assert fitted(LINES, 200) == LINES


def test_columns_that_cannot_fit_go_in_a_table_below():
    assert fitted([*LINES, "the end"], 24) == [
        "ID       HOST       CPUS",
        "1234.567 slot1_1@l…  128",
        "",
        "ID       ST REASON",
        "1234.567 H  too-big",
        "the end",
    ]


def test_headings_are_bold_and_states_have_colour():
    assert coloured(LINES[0]) == f"\x1b[1m{LINES[0]}\x1b[0m"
    assert coloured(LINES[1]) == LINES[1].replace(" H ", " \x1b[31mH\x1b[0m ")
