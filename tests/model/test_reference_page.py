from pathlib import Path

from bcm.model.reference import reference_page


def test_the_reference_page_is_not_stale():
    page = Path(__file__).parents[2] / "docs" / "distributions.md"
    assert page.read_text(encoding="utf-8") == reference_page(), "run `python -m bcm.model.reference` into it"
