"""Progress bars that suit a terminal and a notebook, and stay off the built site."""

import os
from collections.abc import Iterable
from typing import Any

# The site's build sets this variable for the kernels that it starts.
SITE_VARIABLE = "CONTRASTIVE_THEORY_SITE"


def building_site() -> bool:
    return os.environ.get(SITE_VARIABLE) == "1"


def progress_bar(items: Iterable[Any] | None = None, *, show: bool = True, **options: Any) -> Any:
    """A tqdm bar that clears itself when it is done."""
    from tqdm.auto import tqdm

    return tqdm(items, disable=not show or building_site(), leave=False, **options)
