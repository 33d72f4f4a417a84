"""How the site executes its pages, and when stored outputs go stale."""

import hashlib
import os
import shutil
from importlib.metadata import version
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from book.builds import PREVIEW_VARIABLE
from book.project import CACHE_FOLDER, ROOT, has_code, pages
from contrastive_theory._progress import SITE_VARIABLE

LIBRARIES = ("matplotlib", "numpy", "pandas", "scikit-learn", "scipy", "torch")


def fingerprint(root: Path = ROOT) -> str:
    """A hash of all that a page's outputs depend on besides its own cells."""
    digest = hashlib.sha256(repr([version(name) for name in LIBRARIES]).encode())
    for path in sorted([*(root / "src").rglob("*.py"), *(root / "data").rglob("*")]):
        if path.is_file() and path.suffix != ".md":
            digest.update(path.relative_to(root).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def configure(app: Sphinx, config: Config) -> None:
    os.environ[SITE_VARIABLE] = "1"
    # Builds matplotlib's font cache now, or the notice about it would land in a page.
    import matplotlib.font_manager  # noqa: F401

    config.nb_execution_cache_path = str(Path(app.outdir).parent / CACHE_FOLDER)
    if only := os.environ.get(PREVIEW_VARIABLE):
        others = [page.name for page in pages() if page.stem != only]
        config.nb_execution_excludepatterns = others


def outdated(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
    """Jupyter's cache looks only at the cells, so empty it when the code or the data change."""
    cache = Path(app.config.nb_execution_cache_path)
    stamp, current = cache / "fingerprint", fingerprint()
    stale = not stamp.is_file() or stamp.read_text(encoding="utf-8") != current
    if stale:
        shutil.rmtree(cache, ignore_errors=True)
        cache.mkdir(parents=True)
        stamp.write_text(current, encoding="utf-8")
    if only := os.environ.get(PREVIEW_VARIABLE):
        # Read it even if it is unchanged, so that its warnings show every time.
        return [name for name in env.found_docs if Path(name).name == only]
    # The environment has its own stamp: an interrupted build renews the cache's, but not this.
    stale = vars(env).get("book_fingerprint") != current
    vars(env)["book_fingerprint"] = current
    return [name for name in env.found_docs if stale and has_code(Path(env.doc2path(name)))]


def setup(app: Sphinx) -> None:
    app.connect("config-inited", configure)
    app.connect("env-get-outdated", outdated)
