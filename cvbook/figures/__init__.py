"""The book's figures, tables and explorers."""

from cvbook.figures.explorer import Slider, explore
from cvbook.figures.output import approx, claim, show, show_source, table
from cvbook.figures.plots import complex_axes, domain_colour
from cvbook.figures.style import COLOURS, PALETTE, use_style

__all__ = [
    "COLOURS",
    "PALETTE",
    "Slider",
    "approx",
    "claim",
    "complex_axes",
    "domain_colour",
    "explore",
    "show",
    "show_source",
    "table",
    "use_style",
]
