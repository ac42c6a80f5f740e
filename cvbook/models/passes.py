"""What an objective asks of a model, once the model has run."""

from abc import ABC, abstractmethod

from cvbook.checks import Array


class Pass(ABC):
    """A model's outputs at some weights and inputs, and the derivatives that reuse that work."""

    output: Array  # (..., samples, outputs)

    @abstractmethod
    def gradient(self, by_output: Array) -> Array:
        """Turn the gradient of a real E by the outputs into its gradient by the weights."""

    @abstractmethod
    def jacobian(self, imaginary: bool) -> Array:
        """Return a row for each output in turn and each sample: the conjugated gradient of Re f.

        For a holomorphic f that is ∂f/∂w. If ``imaginary``, the rows of Im f follow.
        """

    def kernel(self, imaginary: bool) -> Array | None:
        """Return the lower triangle of J Jᴴ, if there is a cheaper way than to multiply it out."""
        return None

    def hessian_times(self, error: Array, v: Array) -> Array:
        """Return the exact change of the gradient of ½ Σ |error|², to first order in a move v."""
        raise NotImplementedError
