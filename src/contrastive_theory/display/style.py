"""One look for every figure."""

from typing import Any, NamedTuple

import matplotlib as mpl
from cycler import cycler
from IPython.core.getipython import get_ipython


class Colours(NamedTuple):
    """Okabe and Ito's palette for colour-blind readers, with a truer red, and two greys."""

    blue: str = "#0072B2"
    red: str = "#D0392B"
    green: str = "#009E73"
    orange: str = "#E69F00"
    purple: str = "#CC79A7"
    sky: str = "#56B4E9"
    grey: str = "#8A8F98"
    black: str = "#222222"


#: The book's colours by name: ``COLOURS.blue`` for positives, ``COLOURS.red`` for negatives.
COLOURS = Colours()

# Large type on a narrow figure, so that labels can still be read on a phone.
STYLE: dict[Any, Any] = {
    "figure.figsize": (6.4, 3.6),
    "figure.dpi": 100,
    "figure.facecolor": "white",
    "figure.constrained_layout.use": True,
    "font.size": 11,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#E4E6E9",
    "lines.linewidth": 2,
    "legend.frameon": False,
    "legend.fontsize": 10,
    "xtick.labelsize": 10,
    "ytick.labelsize": 10,
}


def use_book_style() -> None:
    """Give matplotlib the book's style and, in a notebook, sharp inline figures.

    >>> import matplotlib as mpl
    >>> with mpl.rc_context():
    ...     use_book_style()
    ...     mpl.rcParams["axes.titlelocation"]
    'left'
    """
    if hasattr(get_ipython(), "kernel"):
        import matplotlib.pyplot as plt
        from matplotlib_inline.backend_inline import set_matplotlib_formats

        # The inline backend resets the formats when the first figure starts it.
        plt.close(plt.figure())
        set_matplotlib_formats("retina", bbox_inches=None)
    mpl.rcParams.update(STYLE)
