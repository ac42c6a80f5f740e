"""Train neural networks with curvature, in the complex plane."""

from cvbook import datasets, wirtinger
from cvbook.methods.bfgs import BFGS
from cvbook.methods.descent import SteepestDescent
from cvbook.methods.filters import EKF, FilterState, HInfinity
from cvbook.methods.fixed_rate import Adam, Momentum
from cvbook.methods.kalman import filter_update
from cvbook.methods.lbfgs import LBFGS
from cvbook.methods.levenberg_marquardt import LevenbergMarquardt
from cvbook.models.activations import (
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
from cvbook.models.mlp import MLP
from cvbook.optimize.functions import check_gradient, least_squares, minimize
from cvbook.optimize.result import Result, State, Status
from cvbook.optimize.training import train, train_many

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
