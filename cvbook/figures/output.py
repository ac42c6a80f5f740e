"""What a chapter's cells display: figures, tables, claims, numbers that vary, and source code."""

import inspect
import io
import textwrap
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from cvbook.strict import is_strict

DPI = 130


def render(figure: Figure) -> Image.Image:
    """Draw a figure, and close it."""
    plt.close(figure)
    figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")


def encode(image: Image.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def small_png(image: Image.Image) -> bytes:
    """Encode with a palette, which takes a third of the space."""
    return encode(image.quantize(256, Image.Quantize.MAXCOVERAGE), "png")


def show_caption(caption: str) -> None:
    html = f'<p class="cv-caption"><em>{escape(caption)}</em></p>'
    display({"text/html": html, "text/plain": caption}, raw=True)


def show(figure: Figure, caption: str, alt: str) -> None:
    """Display a figure with its caption. ``alt`` describes it to those who cannot see it."""
    data = {"image/png": small_png(render(figure)), "text/plain": alt}
    size = {"alt": alt, "width": round(100 * figure.get_figwidth())}
    display(data, metadata={"image/png": size}, raw=True)
    show_caption(caption)


def approx(value: float, spec: str = ".3g") -> str:
    """Format a number that differs between machines. The output checks skip what follows ≈."""
    return f"≈{value:{spec}}"


def claim(holds: Any, words: str) -> None:
    """Hold a statement of the text. If it is false the tests fail, and a reader gets a note."""
    if not np.all(holds):
        if is_strict():
            raise AssertionError(f"the text's claim is false: {words}")
        print(f"Note: with your settings, the text's claim no longer holds that {words}.")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str) -> None:
    """Display a table. Entries are shown as text, so format numbers first."""
    lines = [[str(entry) for entry in row] for row in [header, *rows]]
    if any(len(line) != len(header) for line in lines):
        raise ValueError(f"every row must have {len(header)} entries, as the header has")

    def html_row(line: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(entry)}</{tag}>" for entry in line) + "</tr>\n"

    html = (
        f'<div class="cv-table"><table><thead>\n{html_row(lines[0], "th")}</thead><tbody>\n'
        f"{''.join(html_row(line, 'td') for line in lines[1:])}</tbody></table></div>"
    )
    display({"text/html": html, "text/plain": "\n".join(map(" | ".join, lines))}, raw=True)
    show_caption(caption)


def show_source(definition: Any) -> None:
    """Display the library's own code for a function, method or class."""
    source = textwrap.dedent(inspect.getsource(definition))
    display({"text/markdown": f"```python\n{source}```", "text/plain": source}, raw=True)
