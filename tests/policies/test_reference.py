from pathlib import Path

from policies.reference import markdown


def test_the_knob_reference_is_current():
    page = Path(__file__).parents[2] / "docs/reference/knobs.md"

    assert page.read_text() == markdown(), "run: python -m policies.reference > docs/reference/knobs.md"
