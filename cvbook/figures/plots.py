"""Plots of the complex plane that chapters share."""

from collections.abc import Callable

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from cvbook.checks import Array


def complex_axes(ax: Axes, name: str = "z", limit: float | None = None) -> None:
    """Label the axes as a complex plane, with equal scales that reach ±limit."""
    ax.set(xlabel=f"Re ${name}$", ylabel=f"Im ${name}$", aspect="equal")
    if limit is not None:
        ax.set(xlim=(-limit, limit), ylim=(-limit, limit))


def domain_colour(
    ax: Axes,
    f: Callable[[Array], Array],
    extent: tuple[float, float, float, float],
    name: str = "z",
    key: bool = False,
) -> None:
    """Colour each point of (left, right, bottom, top) by the phase of f there.

    The shade steps at each doubling of |f|, so rings crowd around zeros and poles.
    ``key`` adds the scale of phases.
    """
    left, right, bottom, top = extent
    z = np.linspace(left, right, 300) + 1j * np.linspace(bottom, top, 300)[:, None]
    phases = mpl.cm.ScalarMappable(mpl.colors.Normalize(-np.pi, np.pi), "twilight_shifted")
    with np.errstate(all="ignore"):
        values = np.reshape(f(z), z.shape)
        shade = 0.75 + 0.25 * np.nan_to_num(np.log2(abs(values)) % 1)
    colours = 0.2 + 0.8 * phases.to_rgba(np.angle(values + 0))[..., :3]
    ax.imshow(colours * shade[..., None], extent=extent, origin="lower", interpolation="bilinear")
    complex_axes(ax, name)
    if key:
        bar = ax.figure.colorbar(phases, ax=ax, label="phase", shrink=0.8)
        bar.set_ticks([-np.pi, 0, np.pi], labels=["−π", "0", "π"])
