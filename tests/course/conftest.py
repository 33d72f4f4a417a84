import importlib
import importlib.util

import pytest


@pytest.fixture(scope="session")
def coursework(unavailable):
    """The package, with the modules that need nbgrader loaded."""
    if importlib.util.find_spec("nbgrader") is None:
        unavailable("nbgrader is not installed: pip install -r requirements-extras.txt")
    importlib.import_module("coursework.marking")
    return importlib.import_module("coursework")
