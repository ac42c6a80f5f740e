"""Choose a network and its weight decay by the evidence that the data give for them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.spatial import KDTree

from cvbook.checks import Array, count_reals
from cvbook.kernels.stacks import adjoint
from cvbook.methods.lbfgs import LBFGS
from cvbook.methods.levenberg_marquardt import LevenbergMarquardt
from cvbook.models.activations import SplitTanh
from cvbook.models.mlp import MLP
from cvbook.optimize.fitting import NetworkLoss
from cvbook.optimize.result import Status
from cvbook.optimize.runtime import warn_interrupted
from cvbook.optimize.training import train
from cvbook.wirtinger import to_r

DECAYS = (10.0, 1.0, *(10 ** (-k / 2) for k in range(2, 12)), 1e-6, 1e-7, 1e-8, 1e-9, 1e-10)
MOST_FOR_LM = 600  # real unknowns; above this, many L-BFGS steps cost less than one of LM
PIECE = 1024  # the samples whose Jacobian is held at once
PROBES = 500  # the fewest points at which a fit's doubt is measured
NEIGHBOURS = 3
REACH = 0.4  # smaller inputs make it dearer, in decay, to bring a pole among complex data


def sees_parts(net: MLP) -> bool:
    """Whether a network takes Re x and Im x as separate inputs, which gives it x̄ too."""
    return net.dtype is float or isinstance(net.hidden, SplitTanh)


def inputs_for(net: MLP, x: Array) -> Array:
    """Return what a network is given for scaled data. Saved models rely on this rule."""
    if x.dtype != complex:
        return x
    return to_r(x) if sees_parts(net) else REACH * x if net.holomorphic else x


@dataclass(frozen=True)
class Fit:
    """A network's weights at one decay. The lower its ``cost``, the better it should predict."""

    net: MLP
    w: Array
    decay: float = math.inf
    cost: float = math.inf
    loss: float = math.inf
    stalled: bool = False  # the last fall in the decay hardly lowered the loss
    interrupted: bool = False

    def trained(self, x: Array, y: Array, decay: float, max_iter: int) -> Fit:
        """Go on from these weights, at another decay."""
        small = count_reals(self.w) <= MOST_FOR_LM
        result = train(
            self.net,
            inputs_for(self.net, x),
            y,
            (LevenbergMarquardt if small else LBFGS)(tol=1e-6, resume=False),
            self.w,
            target=0,  # a rough fit will do, so no verdict on it is needed
            weight_decay=decay,
            max_iter=max_iter if small else 10 * max_iter,
        )
        return Fit(
            self.net,
            result.w,
            decay,
            self.cost,
            result.loss,
            stalled=not self.stalled and result.loss > 0.9 * self.loss,
            interrupted=result.status is Status.INTERRUPTED,
        )

    def revived(self, generator: np.random.Generator, idle: float, outgoing: float) -> Fit:
        """Draw new weights for each unit whose effect is below ``idle``.

        Weight decay switches a unit off, and it then has no gradient to bring it back. It also
        lets units settle as copies of one another, so a stalled fit renews its weaker half.
        """
        w = self.w.copy()
        layers, fresh = self.net.layers(w), self.net.layers(self.net.init(generator))
        for k in range(len(self.net.sizes) - 2):
            into, out = layers[k], layers[k + 1][:, 1:]
            effect = abs(into).max(axis=1) * abs(out).max(axis=0)
            off = effect < (max(idle, np.median(effect)) if self.stalled else idle)
            into[off] = fresh[k][off] * (2 if w.dtype == float else 1) / math.sqrt(into.shape[1])
            out[:, off] = fresh[k + 1][:, 1:][:, off] * outgoing
        return replace(self, w=w)


class Posterior:
    """What the data say about the weights near a fit, by Laplace's approximation.

    Weight decay is a Gaussian prior. With the network taken as linear in its weights, their
    covariance is ``noise * inverse``. It is in the r form if the network is not holomorphic.
    """

    def __init__(self, fit: Fit, x: Array, y: Array) -> None:
        self.fit = fit
        loss = NetworkLoss(fit.net, fit.w, inputs_for(fit.net, x), y, weight_decay=fit.decay)
        normal: Any = sum(adjoint(H) @ H for H in self.jacobians(x))
        # Rounding in Hᴴ H must not outweigh the ridge, or there would be no factor.
        ridge = max(fit.decay * len(x), 1e-14 * np.trace(normal).real)
        identity = np.eye(len(normal))
        factor = cholesky(identity + normal / ridge)
        self.inverse = cho_solve((factor, False), identity / ridge)
        self.noise = float(loss.at(fit.w).loss) / y.shape[1]
        self.parts = loss.rows
        self.occam = math.exp(2 * np.log(factor.diagonal().real).sum() / (len(x) * self.parts))

    def jacobians(self, x: Array) -> Iterator[Array]:
        """Yield the Jacobian at these inputs, some rows at a time."""
        net, w = self.fit.net, self.fit.w
        loss = NetworkLoss(net, w, inputs_for(net, x), np.zeros((len(x), net.sizes[-1])))
        return (piece.H for piece in loss.at(w).pieces(PIECE))

    def cost(self, probes: Array) -> float:
        """Return the noise, raised for the model's complexity and its doubt at the probes.

        ``noise * occam`` falls as the evidence, the probability of the targets, rises. It
        cannot see a pole that hides between the samples, but the variance at the probes can.
        """
        doubt = sum(np.vdot(H, H @ self.inverse).real for H in self.jacobians(probes))
        return self.noise * (self.occam + doubt / (len(probes) * self.parts))


def probes_near(x: Array, generator: np.random.Generator) -> Array:
    """Return points like fresh samples: each lies on the line from a sample to a neighbour."""
    origins = x[np.resize(np.arange(len(x)), max(len(x), PROBES))]
    points = to_r(x) if x.dtype == complex else x
    ranks = np.arange(1, min(NEIGHBOURS + 1, len(x)) + 1)  # the nearest is the sample itself
    _, nearest = KDTree(points).query(points, ranks)
    chosen = generator.integers(nearest.shape[1], size=len(origins))
    neighbours = x[nearest[np.arange(len(origins)) % len(x), chosen]]
    return origins + generator.uniform(-0.5, 0.5, (len(origins), 1)) * (neighbours - origins)


def select(
    nets: list[MLP],
    x: Array,
    y: Array,
    decay: float | None,
    max_iter: int,
    generator: np.random.Generator,
) -> Fit:
    """Lower the decay step by step, and return the fit of least cost.

    Each step starts from the last one's weights, so a network grows from a constant, through
    a linear map, to as much as the data support. A given ``decay`` ends the path, and only
    the network is then chosen. Ctrl-C returns the best fit so far.
    """
    decays = DECAYS if decay is None else (*(d for d in DECAYS if d > decay), decay)
    running = [Fit(net, np.zeros(net.n_weights, net.dtype)) for net in nets]
    best, probes = running[0], probes_near(x, generator)
    try:
        for now in decays:
            fits = []
            for fit in running:
                fit = fit.revived(generator, idle=1e-3, outgoing=0.1).trained(x, y, now, max_iter)
                if fit.interrupted:
                    return replace(best if best.cost < math.inf else fit, interrupted=True)
                fits.append(replace(fit, cost=Posterior(fit, x, y).cost(probes)))
            leader = min(fits, key=lambda fit: fit.cost)
            if decay is not None or leader.cost < 0.99 * best.cost:
                best = leader
            # Drop a network that is far behind, and stop once the best is well past.
            running = [fit for fit in fits if fit.cost <= 5 * best.cost or now > 1e-3]
            if not running or now < min(2e-6, best.decay / 20):
                break
    except KeyboardInterrupt:
        if best.cost == math.inf:
            raise
        warn_interrupted()
        return replace(best, interrupted=True)
    return best
