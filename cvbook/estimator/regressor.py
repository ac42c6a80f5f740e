"""A complex network that scales its data and chooses its own weight decay."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from cvbook.checks import Array, as_finite, as_samples, check_count, check_number, count_reals
from cvbook.estimator.columns import Units, check_labels, labels, root_mean_square
from cvbook.estimator.copies import joined, without_copies
from cvbook.estimator.selection import Fit, Posterior, inputs_for, select
from cvbook.estimator.storage import Storable
from cvbook.kernels.stacks import adjoint
from cvbook.methods.filters import EKF
from cvbook.models.activations import Activation, AmplitudePhase, SplitTanh, Tanh
from cvbook.models.mlp import MLP
from cvbook.optimize.result import Status
from cvbook.optimize.runtime import one_blas_thread
from cvbook.optimize.training import train

WEIGHT_BUDGET = 160  # an automatic hidden layer is sized to give about this many weights
MOST_FOR_RIVALS = 1_500  # real unknowns; a larger network is tried only if it is the first
MOST_UNKNOWNS = 8_000  # their covariance then takes half a gigabyte
SEARCH_SAMPLES = 1_500  # the network is chosen on this many, and then trained on all
WARM_UP = 256  # a stream is refitted until a fit has had this many samples
BLOCK = 16  # the samples in one update of the filter
NOISE_MEMORY = 100  # the samples over which the filter's noise is averaged
LEAST_NOISE = 1e-12
FIRST_DOUBT = 1.0  # the largest variance of a weight when the filter starts
DOUBT = 0.03  # and after the filter has been surprised


class ComplexMLPRegressor(Storable, RegressorMixin, BaseEstimator):
    """Regression with complex inputs or targets, in the style of scikit-learn.

    Every column is centred and scaled, so its units do not matter. The network has a linear
    bypass. It is trained by Levenberg–Marquardt (L-BFGS if it is large) at a falling weight
    decay, and the fit with the best Bayesian evidence is kept. Exact copies of a row count
    once, unless the data are discrete or ``weight_decay`` is given.

    Real targets give real predictions. A model fitted on real inputs or targets refuses
    complex ones; to allow them, fit on ``X + 0j`` or ``y + 0j``.

    Args:
        hidden_layer_sizes: The units in each hidden layer. By default one layer of 2 to 16,
            with fewer the more columns there are.
        activation: The hidden activation. By default ``Tanh()``, which is holomorphic,
            competes with ``SplitTanh()`` and ``AmplitudePhase()``, which are not.
        weight_decay: The multiple of Σ |w|² that is added to the loss on the scaled data.
            By default it is chosen.
        max_iter: The most Levenberg–Marquardt iterations at each decay.
        process_noise: For :meth:`partial_fit`, the variance that each weight gains with each
            sample. Try 1e-6 to follow a system that drifts.
        seed: The seed for the starting weights.

    Attributes:
        net_: The chosen :class:`~cvbook.MLP`, which works on the scaled data.
        weights_: Its weights.
        weight_decay_: The decay that they were fitted with.
        covariance_: The filter's covariance of the weights.
        noise_: The estimated variance of the noise, as a share of the targets' variance.
        n_samples_seen_: The samples given to :meth:`fit` and :meth:`partial_fit`.
        n_features_in_: The columns of ``X``.
    """

    _stored = (
        "net_",
        "weights_",
        "weight_decay_",
        "covariance_",
        "noise_",
        "peak_noise_",
        "n_samples_seen_",
        "n_features_in_",
        "x_centre_",
        "x_spread_",
        "x_labels_",
        "y_centre_",
        "y_spread_",
        "y_labels_",
        "y_is_vector_",
        "kept_",
        "refit_at_",
    )

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | None = None,
        *,
        activation: Activation | None = None,
        weight_decay: float | None = None,
        max_iter: int = 20,
        process_noise: float = 0.0,
        seed: int | None = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.weight_decay = weight_decay
        self.max_iter = max_iter
        self.process_noise = process_noise
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit afresh. Ctrl-C keeps the best fit so far; an error leaves the model as it was.

        Args:
            X: The inputs, (samples, features). A vector will do for one feature.
            y: The targets, (samples, outputs). A vector will do for one output.
        """
        self._check_settings()
        inputs, targets = as_finite(X, "X"), as_finite(y, "y")
        draft = copy.copy(self)
        draft.y_is_vector_ = targets.ndim < 2
        if inputs.ndim < 2:  # one feature, unless there is only one target
            inputs = inputs.reshape(1 if targets.size == 1 else inputs.size, -1)
        inputs = as_samples(inputs, "X", inputs.shape[-1], inputs.dtype.type)
        outputs = 1 if targets.ndim < 2 else targets.shape[-1]
        targets = as_samples(targets, "y", outputs, targets.dtype.type)
        _check_lengths(inputs, targets)
        draft.n_samples_seen_, draft.n_features_in_ = inputs.shape
        draft.x_labels_, draft.y_labels_ = labels(X, inputs.shape[1]), labels(y, outputs)
        with one_blas_thread():
            draft._fit(inputs, targets)
        self.__dict__.update(draft.__dict__)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Take in more samples by one pass of the extended Kalman filter.

        A few samples cannot settle the scales, the activation or the decay. So a model that
        was fitted on fewer than 256 keeps them, in a saved file too, and is fitted afresh
        each time their number doubles. A sample given again is not counted twice, unless some
        batch repeats a sample: so send data with few possible values in batches, not singly.
        After an error or Ctrl-C the model is as it was.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y)
        self._check_settings()
        inputs, targets = self._inputs(X), self._targets(y)
        _check_lengths(inputs, targets)
        if targets.dtype == complex and self.y_centre_.dtype != complex:
            raise TypeError("y is complex, but the model was fitted on real y; fit on y + 0j")
        draft = copy.copy(self)
        draft.n_samples_seen_ += len(inputs)
        if self.kept_ is not None:
            draft.kept_ = joined(self.kept_, (inputs, targets))
        with one_blas_thread():
            if draft.kept_ is None or len(draft.kept_[0]) < self.refit_at_:
                draft._filter(inputs, targets)
            elif draft._fit(*draft.kept_).interrupted:
                raise KeyboardInterrupt
        self.__dict__.update(draft.__dict__)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the predictions: a vector if the targets were one, else (samples, outputs)."""
        check_is_fitted(self)
        x = Units(self.x_centre_, self.x_spread_).remove(self._inputs(X))
        outputs = self.net_.predict(self.weights_, inputs_for(self.net_, x))
        if self.y_centre_.dtype != complex:
            outputs = outputs.real
        outputs = Units(self.y_centre_, self.y_spread_).restore(outputs)
        return outputs[:, 0] if self.y_is_vector_ else outputs

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² = 1 − Σ |y − prediction|² / Σ |y − mean y|², averaged over the outputs.

        An output that is constant scores 1 if it is predicted exactly, and otherwise 0.
        """
        predictions, targets = self.predict(X), self._targets(y)
        _check_lengths(predictions, targets)
        weights = None if sample_weight is None else as_finite(sample_weight, "sample_weight")
        if weights is not None and (
            weights.shape != (len(targets),)
            or weights.dtype == complex
            or weights.min() < 0
            or not weights.any()
        ):
            raise ValueError("sample_weight must hold one weight ≥ 0 a sample, not all zero")
        error = root_mean_square(targets - predictions.reshape(targets.shape), weights)
        shifted = targets - targets[0]
        spread = root_mean_square(shifted - np.average(shifted, axis=0, weights=weights), weights)
        ratio = np.divide(error, spread, out=np.sign(error), where=spread > 0)
        return float(np.mean(1 - ratio**2))

    @property
    def feature_names_in_(self) -> Array:
        """The column labels of ``X``, if it had any."""
        if self.x_labels_ is None:
            raise AttributeError("the model was fitted on data with no column labels")
        return np.array(self.x_labels_, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._stored)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_settings(self) -> None:
        if self.hidden_layer_sizes is not None:
            for units in np.array(self.hidden_layer_sizes, dtype=object, ndmin=1):
                check_count(units, "each entry of hidden_layer_sizes")
        if not isinstance(self.activation, Activation | None):
            raise TypeError(f"activation must be one like cv.Tanh(), not {self.activation!r}")
        if self.weight_decay is not None:
            check_number(self.weight_decay, "weight_decay", closed=True)
        check_count(self.max_iter, "max_iter")
        check_number(self.process_noise, "process_noise", closed=True)
        if self.seed is not None:
            check_count(self.seed, "seed", 0)

    def _inputs(self, X: ArrayLike) -> Array:
        check_labels(X, self.x_labels_, "X")
        inputs = as_finite(X, "X")
        if inputs.dtype == complex and self.x_centre_.dtype != complex:
            raise TypeError("X is complex, but the model was fitted on real X; fit on X + 0j")
        return as_samples(inputs, "X", self.n_features_in_, self.x_centre_.dtype.type)

    def _targets(self, y: ArrayLike) -> Array:
        check_labels(y, self.y_labels_, "y")
        targets = as_finite(y, "y")
        return as_samples(targets, "y", len(self.y_centre_), targets.dtype.type)

    def _candidates(self, x: Array, y: Array) -> list[MLP]:
        """Return the networks that compete for these data."""
        activations = [self.activation or Tanh()]
        if self.activation is None and y.dtype == complex:
            activations += [SplitTanh(), AmplitudePhase()] if x.dtype == complex else [SplitTanh()]
        nets = []
        for hidden in activations:
            dtype = float if y.dtype == float and hidden.keeps_real else complex
            inputs, outputs = inputs_for(MLP((1, 1), hidden, dtype=dtype), x[:1]).size, y.shape[1]
            sizes = self.hidden_layer_sizes
            if sizes is None:
                sizes = min(max(WEIGHT_BUDGET // (inputs + outputs + 1), 2), 16)
            layers = (inputs, *np.atleast_1d(sizes), outputs)
            nets.append(MLP(layers, hidden, dtype=dtype, bypass=True))
        unknowns = [count_reals(net.init()) for net in nets]
        if unknowns[0] > MOST_UNKNOWNS:
            raise ValueError(
                f"the network would have {unknowns[0]:,} real unknowns, and the regressor's limit "
                f"is {MOST_UNKNOWNS:,}; use fewer columns or units, or cv.train with LBFGS"
            )
        most = max(MOST_FOR_RIVALS, unknowns[0])
        return [net for net, count in zip(nets, unknowns, strict=True) if count <= most]

    def _fit(self, inputs: Array, targets: Array) -> Fit:
        """Set the scales, the network, its weights and the filter's start from these samples."""
        self.kept_ = (inputs.copy(), targets.copy()) if len(inputs) < WARM_UP else None
        self.refit_at_ = 2 * len(inputs)
        if self.weight_decay is None:
            inputs, targets = without_copies(inputs, targets)
        x_units, y_units = Units.of(inputs), Units.of(targets)
        x, y = x_units.remove(inputs), y_units.remove(targets)
        generator = np.random.default_rng(self.seed)
        nets = self._candidates(x, y)
        some = generator.permutation(len(x))[: max(SEARCH_SAMPLES, 5 * nets[0].n_weights)]
        fit = select(nets, x[some], y[some], self.weight_decay, self.max_iter, generator)
        if len(some) < len(x) and not fit.interrupted:
            # The prior is the same, so more samples dilute the decay.
            decay = fit.decay * (len(some) / len(x) if self.weight_decay is None else 1)
            fit = fit.trained(x, y, decay, self.max_iter)
        # Units that are off get inputs, so that the filter can bring them into use.
        idle = 1e-3 * math.sqrt(min(fit.loss, 1))
        fit = replace(fit, stalled=False).revived(generator, idle, outgoing=0)
        posterior = Posterior(fit, x[some], y[some]) if fit.interrupted else Posterior(fit, x, y)
        self.net_, self.weights_, self.weight_decay_ = fit.net, fit.w, fit.decay
        self.noise_ = self.peak_noise_ = max(posterior.noise, LEAST_NOISE)
        share = 1 if fit.net.holomorphic else 0.5  # in the r form each part has half a variance
        self.covariance_ = _capped(share * self.noise_ * posterior.inverse, FIRST_DOUBT)
        (self.x_centre_, self.x_spread_), (self.y_centre_, self.y_spread_) = x_units, y_units
        return fit

    def _filter(self, inputs: Array, targets: Array) -> None:
        """Run the filter over these samples, estimating the noise from its innovations."""
        x_units = Units(self.x_centre_, self.x_spread_).widened(inputs)
        y_units = Units(self.y_centre_, self.y_spread_).widened(targets)
        x, y = inputs_for(self.net_, x_units.remove(inputs)), y_units.remove(targets)
        net, w, P = self.net_, self.weights_, self.covariance_
        for first in range(0, len(x), 4 * BLOCK):
            rows = slice(first, first + 4 * BLOCK)
            samples = len(x[rows])
            with np.errstate(all="ignore"):
                surprise = float(net.loss(w, x[rows], y[rows])) / y.shape[1]
            if not math.isfinite(surprise):
                raise ValueError("X or y is far too large beside the data that set the scales")
            weight = samples / (samples + NOISE_MEMORY)
            self.noise_ = max((1 - weight) * self.noise_ + weight * surprise, LEAST_NOISE)
            if self.noise_ > 2 * self.peak_noise_:
                # The earlier samples said less than was thought, so P must grow. DOUBT caps it.
                P = _capped(P * (self.noise_ / self.peak_noise_), DOUBT)
                self.peak_noise_ = self.noise_
            block = math.ceil(samples / math.ceil(samples / BLOCK))
            method = EKF(
                p0=P, noise=self.noise_, process_noise=self.process_noise * block, block=block
            )
            result = train(net, x[rows], y[rows], method, w, max_iter=1, progress=False)
            if result.status is Status.INTERRUPTED:
                raise KeyboardInterrupt
            if result.status is Status.DIVERGED:
                raise ValueError("the filter diverged on these samples; the model is unchanged")
            w, P = result.w, result.P
        self.weights_, self.covariance_ = w, P
        self.x_spread_, self.y_spread_ = x_units.spread, y_units.spread


def _check_lengths(inputs: Array, targets: Array) -> None:
    if len(inputs) != len(targets):
        transposed = "; X looks transposed" if inputs.shape[-1] == len(targets) else ""
        raise ValueError(f"X has {len(inputs)} samples but y has {len(targets)}{transposed}")


def _capped(P: Array, most: float) -> Array:
    """Limit a covariance's variance in every direction. A filter trusts only short steps."""
    variances, directions = np.linalg.eigh(P)
    return (directions * variances.clip(0, most)) @ adjoint(directions)
