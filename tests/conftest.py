import os
import shutil

import pytest
from hypothesis import settings

settings.register_profile("book", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("book")


@pytest.fixture(scope="session")
def unavailable():
    """Skip for want of something optional, except where .ci/run demands everything."""

    def give_up(reason):
        if os.environ.get("CONTRASTIVE_THEORY_REQUIRE_ALL") == "1":
            pytest.fail(reason)
        pytest.skip(reason)

    return give_up


@pytest.fixture(scope="module")
def browser(unavailable):
    """Chromium. It closes with each module, as its event loop would get in nbval's way."""
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        unavailable("Chromium is not on PATH: install it, or name it in the variable CHROMIUM.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])
        yield chromium
        chromium.close()
