import re

import pytest

from book.project import BUILD


@pytest.fixture(scope="session")
def site(unavailable):
    if not (BUILD / "html" / "index.html").exists():
        unavailable("The site is not built: run `make book` first.")
    return BUILD / "html"


@pytest.fixture
def tab(site, browser):
    """A browser tab with the network cut off. Any error or outside request fails the test."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 900}, offline=True), []
    tab = context.new_page()
    tab.set_default_timeout(120_000)
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on(
        "console",
        lambda line: line.type == "error" and faults.append(f"{line.text} {line.location['url']}"),
    )
    tab.on("requestfailed", lambda request: faults.append(request.url[:300]))
    yield tab
    context.close()
    # A page opened from disk may not preload the theme's icon fonts. They then load as usual.
    assert [fault for fault in faults if not re.search(r"file:///\S+/webfonts/fa-", fault)] == []
