"""The way onto Colab, with and without a repository address in _config.yml."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from book.project import DOWNLOADS, config

FIRST_CELL = Path(__file__).with_name("first_cell.py")
EDITION_VARIABLE = "BOOK_EDITION"  # OWNER/NAME@COMMIT


@dataclass(frozen=True)
class Repository:
    """Where Colab finds the notebooks (``branch``, ``folder``) and the package (``commit``).

    ``url`` is empty until the book has an address. Without a commit, the branch is installed.
    """

    url: str
    branch: str
    folder: str = "notebooks"
    commit: str = ""

    def __post_init__(self) -> None:
        if self.url and not re.fullmatch(r"https://github\.com/[\w.-]+/[\w.-]+", self.url):
            raise ValueError(
                "repository.url in _config.yml must be empty or https://github.com/OWNER/NAME, "
                f"because Colab opens notebooks from GitHub; got {self.url!r}."
            )

    @classmethod
    def from_config(cls) -> "Repository":
        settings = config()["repository"]
        url = (settings["url"] or "").strip().removesuffix("/").removesuffix(".git")
        return cls(url, str(settings["branch"]))

    @classmethod
    def for_site(cls) -> "Repository":
        """The publishing workflow names its own repository and commit, so a fork needs no edit."""
        name, _, commit = os.environ.get(EDITION_VARIABLE, "").partition("@")
        if not name:
            return cls.from_config()
        return cls(f"https://github.com/{name}", "gh-pages", DOWNLOADS, commit)

    def colab_link(self, notebook: str) -> str:
        name = self.url.removeprefix("https://github.com/")
        path = f"{name}/blob/{self.branch}/{self.folder}/{notebook}.ipynb"
        return f"https://colab.research.google.com/github/{path}"

    def first_cell(self) -> str:
        return first_cell(f"git+{self.url}@{self.commit or self.branch}" if self.url else "")


def first_cell(source: str) -> str:
    """The cell that installs the package: from an uploaded wheel, or else from ``source``."""
    template = FIRST_CELL.read_text(encoding="utf-8").strip()
    return template.replace('SOURCE = ""', f"SOURCE = {source!r}")
