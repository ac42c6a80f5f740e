"""A plain function as a model, and a function's residuals as a model of one sample."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, as_inexact
from cvbook.models.model import Model
from cvbook.optimize.supplied import Supplied, SuppliedLoss, as_outputs, call, check_functions


class FunctionModel(Model):
    """The model f(w, x), holomorphic or not. Training needs a ``w0``; a real one stays real.

    Args:
        f: Given a weight vector and x as (samples, inputs), it returns (samples, outputs).
            A vector will do for one output.
        jacobian: Given the same, it returns ∂f/∂w as (samples, outputs, weights), or the tuple
            (∂f/∂w, ∂f/∂w̄) if f is not holomorphic. By default both are found numerically.
    """

    def __init__(
        self,
        f: Callable[[Array, Array], Any],
        jacobian: Callable[[Array, Array], Any] | None = None,
    ) -> None:
        check_functions(f, jacobian)
        self.f, self.derivative = f, jacobian

    def predict(self, w: ArrayLike, x: ArrayLike) -> Array:
        """Return the outputs, shaped (samples, outputs)."""
        x = self.inputs(x)
        return as_outputs(self.f(np.array(as_inexact(w, "w"), ndmin=1), x), len(x))

    def jacobian(self, w: ArrayLike, x: ArrayLike) -> Array | tuple[Array, Array]:
        if self.derivative is None:
            return super().jacobian(w, x)
        return self.derivative(np.array(as_inexact(w, "w"), ndmin=1), self.inputs(x))

    def defines(self, name: str) -> bool:
        return self.derivative is not None if name == "jacobian" else super().defines(name)


class _Residual(FunctionModel):
    def __init__(self, residual: Supplied, jacobian: Supplied | None, z0: Array) -> None:
        check_functions(residual, jacobian)
        self.residual, self.derivative, self.z0 = residual, jacobian, z0  # type: ignore[assignment]

    def predict(self, w: Any, x: Any) -> Array:
        return as_inexact(call(self.residual, w, self.z0), "the residual").reshape(1, -1)

    def jacobian(self, w: Any, x: Any) -> Any:
        return call(self.derivative, w, self.z0)


class Residuals(SuppliedLoss):
    """The loss Σ |residual|²: one sample with many outputs, whose targets are zero."""

    subject, derivative_pair, by_sample = "residual", "(∂r/∂z, ∂r/∂z̄)", False

    def __init__(self, residual: Supplied, jacobian: Supplied | None, z0: Array) -> None:
        model = _Residual(residual, jacobian, z0)
        with np.errstate(all="ignore"):
            first = model.predict(z0, None)
        if 0 < abs(first).max(initial=0) < np.sqrt(np.finfo(float).tiny):
            raise ValueError("the residuals are too small to square in float64; scale them up")
        super().__init__(model, z0.flatten(), [0], np.zeros(first.shape))

    def predict(self, w: Array, x: Array) -> Array:
        return self.model.predict(w, x)
