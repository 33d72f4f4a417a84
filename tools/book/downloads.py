"""The notebooks and the wheel that the site offers, and the buttons that lead to them."""

import os
import shutil
from pathlib import Path
from typing import Any

from docutils import nodes
from hatchling.builders.wheel import WheelBuilder
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from book.builds import PREVIEW_VARIABLE
from book.colab import Repository
from book.project import NOTEBOOKS, ROOT, has_code, pages
from contrastive_theory import __version__

FOLDER = "downloads"
WHEEL = f"contrastive_theory-{__version__}-py3-none-any.whl"
COLAB_PAGE = "chapters/colab"


def publish(site: Path) -> None:
    """Put the committed notebooks and a fresh wheel in the site."""
    folder = site / FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for notebook in NOTEBOOKS.glob("*.ipynb"):
        shutil.copy(notebook, folder)
    list(WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"]))


def publish_after_build(app: Sphinx, error: Exception | None) -> None:
    if not error and app.builder.format == "html" and PREVIEW_VARIABLE not in os.environ:
        publish(Path(app.outdir))


def page_buttons(repository: Repository, name: str, root: str) -> list[dict[str, str]]:
    """The header's two buttons on the page ``name``, from which ``root`` leads to the site's."""
    colab = repository.colab_link(name) if repository.url else f"{root}{COLAB_PAGE}.html"
    notebook = f"{root}{FOLDER}/{name}.ipynb"
    return [
        {"url": colab, "text": "Colab", "tooltip": "Run on Colab", "icon": "fas fa-rocket"}
        | {"type": "link", "label": "colab-button"},
        {"url": notebook, "tooltip": "Download the notebook", "icon": "fas fa-download"}
        | {"type": "link", "label": "notebook-button"},
    ]


def set_buttons(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Replace the theme's buttons, which point at the raw MyST source."""
    runs = tree is not None and has_code(Path(app.env.doc2path(page)))
    buttons = page_buttons(Repository.from_config(), Path(page).name, context["content_root"])
    context["header_buttons"] = buttons if runs else []


class Downloads(SphinxDirective):
    """``{downloads} wheel`` links to the wheel, and ``{downloads} notebooks`` to each notebook."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        notebooks = [f"{page.stem}.ipynb" for page in pages() if page.exists() and has_code(page)]
        up = "../" * self.env.docname.count("/")
        items = nodes.bullet_list()
        for name in {"wheel": [WHEEL], "notebooks": notebooks}[self.arguments[0]]:
            link = nodes.reference("", name, refuri=f"{up}{FOLDER}/{name}", classes=["download"])
            items += nodes.list_item("", nodes.paragraph("", "", link))
        return [items]


def setup(app: Sphinx) -> None:
    app.add_directive("downloads", Downloads)
    app.connect("html-page-context", set_buttons, priority=900)
    app.connect("build-finished", publish_after_build)
