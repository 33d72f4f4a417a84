"""An explorable as ipywidgets, for versions 7.7 and 8."""

import struct
from base64 import b64encode
from functools import lru_cache
from html import escape
from typing import Any

import ipywidgets as widgets

from contrastive_theory.display.controls import Choice, Control
from contrastive_theory.display.frames import DPI, Frames


class LiveExplorable(widgets.VBox):
    """The picture, with its controls below it."""

    def __init__(self, frames: Frames):
        self.frames = frames
        self.image_tag = lru_cache(maxsize=128)(self._image_tag)
        self.inputs = [_widget(control) for control in frames.controls.values()]
        # Drawn here and not in a callback, where an error would not stop the notebook.
        self.picture = widgets.HTML(self.image_tag(frames.start))
        super().__init__([self.picture, *self.inputs])
        for widget in self.inputs:
            widget.observe(self._redraw, names="index")

    def __repr__(self) -> str:
        return f"<Explorable: {self.frames.alt}>"

    def _image_tag(self, position: tuple[int, ...]) -> str:
        png = self.frames.render(position, "png")
        # A stated size keeps the controls from jumping while the next picture loads.
        width, height = (pixels * 100 // DPI for pixels in struct.unpack(">II", png[16:24]))
        return (
            f'<img alt="{escape(self.frames.alt)}" width="{width}" height="{height}" '
            'style="max-width:100%;height:auto" '
            f'src="data:image/png;base64,{b64encode(png).decode()}">'
        )

    def _redraw(self, _change: Any) -> None:
        try:
            self.picture.value = self.image_tag(tuple(widget.index for widget in self.inputs))
        except Exception as error:  # Jupyter would hide it in a log, and leave a stale picture
            self.picture.value = f"<pre>Drawing failed: {escape(repr(error))}</pre>"


def _widget(control: Control) -> Any:
    common = {
        "options": control.texts,
        "index": control.start,
        "description": control.label,
        "style": {"description_width": "initial"},
    }
    if isinstance(control, Choice):
        return widgets.RadioButtons(**common, layout={"width": "max-content"})
    # A frame takes a tenth of a second, so redrawing during a drag would lag behind it.
    layout = {"width": "40em", "max_width": "95%"}
    return widgets.SelectionSlider(**common, continuous_update=False, layout=layout)
