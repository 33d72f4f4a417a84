"""The decks: they quote the chapters, fit the screen and work offline."""

from pathlib import Path

import pytest

from book import slides
from book.markdown import ExportError
from book.project import CHAPTERS, pages

CHECK = Path(__file__).with_name("slide_check.js").read_text(encoding="utf-8")
chapters = [page for page in pages() if page.stem[0].isdigit()]


@pytest.mark.parametrize("page", chapters, ids=lambda page: page.stem)
def test_deck(tab, site, page):
    tab.goto((site / "slides" / f"{page.stem}.html").as_uri())
    assert tab.evaluate(CHECK) == []
    assert tab.locator("form.explorable").count() > 0


def test_the_check_notices_an_overflow(tab, site):
    tab.goto((site / "slides" / "03-calibration.html").as_uri())
    tab.add_style_tag(content=".sheet .proof { font-size: 90px }")
    assert any("overflows" in fault for fault in tab.evaluate(CHECK))


def test_a_deck_quotes_the_chapter_or_stops(site):
    deck = slides.Deck(CHAPTERS / "03-calibration.md", site)
    assert "For any two laws" in deck.html("## A\n\n:::{show} thm-pinsker\n:::")
    for stale in ("{show} thm-gone", "{picture} A figure that was dropped"):
        with pytest.raises(ExportError, match="has it 0 times"):
            deck.html(f"## A\n\n:::{stale}\n:::")
