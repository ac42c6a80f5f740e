"""What a training method is, and how it is kept going until it reaches a minimum."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from cvbook.checks import Array
from cvbook.optimize.result import State, Status

Iterates = Generator[State, Any, Status]


@dataclass(frozen=True)
class Method(ABC):
    """A training method: frozen settings, and a generator of iterates.

    To add one, define ``iterate``. The targets, the limits, the stopping rule, the probes, the
    history and ``train_many`` then apply to it. A field ``tol`` sets the share of the loss below
    which a change counts as none; without one it is 1e-9.

    Args:
        resume: If the method comes to rest and a probe finds lower ground, go on from there.
            Otherwise the run ends where it rests, as a failure.
    """

    resume: bool = field(default=True, kw_only=True, repr=False)
    max_iter: ClassVar[int] = 20_000
    stacked: ClassVar[bool] = False  # it can advance a whole stack of starts at once
    by_pass: ClassVar[bool] = False  # one iteration takes in all that the data say
    gives_errors: ClassVar[bool] = True  # any P that it gives is a covariance
    if TYPE_CHECKING:  # each method has its own place for this field
        tol: Any = field(init=False)
    else:
        tol = 1e-9

    @abstractmethod
    def iterate(self, objective: Any, w: Array) -> Iterates:
        """Yield a :class:`State` for the start, and then for each iterate. It need never end.

        ``objective.at(w)`` gives a point, which has a ``loss`` and can find its ``gradient()``.
        To return is to say that the method has come to rest.
        """

    @property
    def takes_stacks(self) -> bool:
        """Whether w may have a row for each of several starts.

        A ``stacked`` method never returns. It is sent a mask of the starts that go on, and a
        point to go on from; each is None if nothing has changed.
        """
        return self.stacked

    def negligible(self, first: float, loss: float) -> float:
        """Return the fall that counts as none, for a loss that began at ``first``.

        It is small beside what has been gained too, so a constant in the loss cannot hide a fall.
        """
        return self.tol * (min(abs(loss), first - loss) if self.resume else abs(loss))


def check_method(method: object) -> None:
    """Require a method, and catch the slip of passing its class or name."""
    if not isinstance(method, Method):
        raise TypeError(f"method must be an instance such as BFGS(), not {method!r}")
