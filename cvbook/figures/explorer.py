"""One plotting function, three faces: a live widget, a slider over stored frames, and a still."""

import base64
import json
import math
import os
from collections.abc import Callable, Iterable
from functools import partial
from html import escape
from itertools import product
from typing import Any

import ipywidgets
from IPython.display import display
from matplotlib.figure import Figure

from cvbook.figures.output import encode, render, show_caption, small_png

MOST_FRAMES = 64

quick_png = partial(encode, kind="png", compress_level=1)


class Slider:
    """A control that steps through ``values`` and opens on the one nearest to ``start``.

    ``spec`` formats a value for the readout, as in ``"{:.0f}°"``.
    """

    def __init__(self, label: str, values: Iterable[Any], start: Any = None, spec: str = "{}"):
        self.label, self.values = label, list(values)
        self.readouts = [spec.format(value) for value in self.values]
        if not self.values:
            raise ValueError(f"the slider {label!r} has no values")
        if start is None or start in self.values:
            self.start = 0 if start is None else self.values.index(start)
        else:
            self.start = min(range(len(self.values)), key=lambda i: abs(self.values[i] - start))


class Explorer:
    """A plotting function with a slider for each of its arguments."""

    def __init__(self, draw: Callable[..., Figure], alt: str, sliders: dict[str, Slider]) -> None:
        self.draw, self.alt, self.sliders = draw, alt, sliders
        self.start = [slider.start for slider in sliders.values()]
        self.counts = [len(slider.values) for slider in sliders.values()]
        self.still = self.frame(self.start)

    def frame(self, positions: Iterable[int]) -> Any:
        chosen = zip(self.sliders.items(), positions, strict=True)
        return render(self.draw(**{name: slider.values[i] for (name, slider), i in chosen}))

    def widget(self) -> ipywidgets.VBox:
        """Return the sliders and the picture, which is redrawn when they move."""
        picture = ipywidgets.Image(value=quick_png(self.still))
        picture.layout.width, picture.layout.max_width = "720px", "100%"
        controls = [
            ipywidgets.SelectionSlider(
                options=[(readout, i) for i, readout in enumerate(slider.readouts)],
                index=slider.start,
                description=slider.label,
                style={"description_width": "initial"},
                layout={"width": "32em", "max_width": "100%"},
            )
            for slider in self.sliders.values()
        ]

        def redraw(_: object) -> None:
            picture.value = quick_png(self.frame(control.index for control in controls))

        for control in controls:
            control.observe(redraw, "index")
        return ipywidgets.VBox([*controls, picture])

    def player(self, with_frames: bool) -> str:
        """Return the still as HTML. Given frames, the site's script adds sliders to it."""

        def address(image: Any) -> str:
            data = encode(image, "webp", quality=70, method=3)
            return "data:image/webp;base64," + base64.b64encode(data).decode()

        if with_frames and math.prod(self.counts) > MOST_FRAMES:
            raise ValueError(
                f"the sliders have {math.prod(self.counts)} settings; the limit is {MOST_FRAMES} "
                "for stored frames"
            )
        for slider in self.sliders.values() if with_frames else []:
            if len(set(slider.readouts)) < max(len(slider.values), 2):
                raise ValueError(f"{slider.label!r} needs two or more values that read differently")
        settings = product(*map(range, self.counts)) if with_frames else []
        frames = " ".join(address(self.frame(positions)) for positions in settings)
        controls = [
            {"label": slider.label, "readouts": slider.readouts, "start": slider.start}
            for slider in self.sliders.values()
        ]
        return (
            f'<div class="cv-explorer" data-controls="{escape(json.dumps(controls))}" '
            f'data-frames="{frames}"><img src="{address(self.still)}" alt="{escape(self.alt)}" '
            'style="max-width: min(100%, 720px)"></div>'
        )


def explore(draw: Callable[..., Figure], caption: str, alt: str, **sliders: Slider) -> None:
    """Display ``draw``, which returns a figure, with a slider for each named argument.

    A live kernel draws only what the reader asks for. ``cvbook refresh`` sets
    ``CVBOOK_FRAMES=1``, and then every setting is drawn and stored for the site.
    """
    explorer, storing = Explorer(draw, alt, sliders), os.environ.get("CVBOOK_FRAMES") == "1"
    data = {} if storing else explorer.widget()._repr_mimebundle_()
    data |= {"text/html": explorer.player(storing), "image/png": small_png(explorer.still)}
    display(data | {"text/plain": alt}, raw=True)
    show_caption(caption)
