"""Train neural networks with curvature, in the complex plane."""

from cvbook import datasets, wirtinger
from cvbook.activations import (
    Activation,
    AmplitudePhase,
    Cardioid,
    Linear,
    ModReLU,
    ShiftedSigmoid,
    Sigmoid,
    SplitTanh,
    Tanh,
)
from cvbook.filters import EKF, FilterState, HInfinity
from cvbook.mlp import MLP
from cvbook.optimize.bfgs import BFGS
from cvbook.optimize.descent import SteepestDescent
from cvbook.optimize.fixed_rate import Adam, Momentum
from cvbook.optimize.functions import check_gradient, least_squares, minimize
from cvbook.optimize.lbfgs import LBFGS
from cvbook.optimize.levenberg_marquardt import LevenbergMarquardt
from cvbook.optimize.result import Result, State, Status
from cvbook.recursion import filter_update
from cvbook.training import train, train_many

__version__ = "0.1.0"

__all__ = [
    "BFGS",
    "EKF",
    "LBFGS",
    "MLP",
    "Activation",
    "Adam",
    "AmplitudePhase",
    "Cardioid",
    "FilterState",
    "HInfinity",
    "LevenbergMarquardt",
    "Linear",
    "ModReLU",
    "Momentum",
    "Result",
    "ShiftedSigmoid",
    "Sigmoid",
    "SplitTanh",
    "State",
    "Status",
    "SteepestDescent",
    "Tanh",
    "check_gradient",
    "datasets",
    "filter_update",
    "least_squares",
    "minimize",
    "train",
    "train_many",
    "wirtinger",
]
