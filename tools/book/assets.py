"""Scripts on the pages: MathJax comes from the site itself, and Thebe's is left off."""

import shutil
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

MATHJAX = "sphinx-mathjax-offline"
# The renderer, and what it loads on demand: fonts, TeX extensions and the accessibility menu.
MATHJAX_FOLDERS = ("output", "input", "a11y", "sre")
MATHJAX_SCRIPT = "tex-chtml.js"


def configure(app: Sphinx, config: Config) -> None:
    config.mathjax_path = f"mathjax/{MATHJAX_SCRIPT}"


def copy_mathjax(app: Sphinx, error: Exception | None) -> None:
    source = Path(str(distribution(MATHJAX).locate_file(f"{MATHJAX}/static/mathjax")))
    target = Path(app.outdir) / "_static" / "mathjax"
    if app.builder.format == "html" and not error and not (target / MATHJAX_SCRIPT).exists():
        for folder in MATHJAX_FOLDERS:
            shutil.copytree(source / folder, target / folder, dirs_exist_ok=True)
        shutil.copy(source / MATHJAX_SCRIPT, target)


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Jupyter Book always loads Thebe, whose script throws and names an outside host."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename}{script.attributes.get('body', '')}".lower()
    ]


def setup(app: Sphinx) -> None:
    app.connect("config-inited", configure)
    app.connect("html-page-context", drop_thebe, priority=900)
    app.connect("build-finished", copy_mathjax)
