"""The 35 problems of Moré, Garbow and Hillstrom (ACM TOMS 7, 1981), written from their formulas.

Each is a residual, its standard start and the published least loss. The tables are the paper's.
"""

import numpy as np
from numpy import cos, exp, sin, sqrt
from numpy.polynomial.chebyshev import chebvander


def table(text):
    return np.array(text.split(), float)


def upto(n):
    return np.arange(1.0, n + 1)


BARD = table("14 18 22 25 29 32 35 39 37 58 73 96 134 210 439") / 100
BELL = table("9 44 175 540 1295 2420 3521 3989 3521 2420 1295 540 175 44 9") / 1e4
MEYER = table(
    "34780 28610 23650 19630 16370 13720 11540 9744 8261 7030 6005 5147 4427 3820 3307 2872"
)
ENZYME = table("1957 1947 1735 1600 844 627 456 342 323 235 246") / 1e4
SUBSTRATE = table("4 2 1 .5 .25 .167 .125 .1 .0833 .0714 .0625")
OSBORNE_1 = 1e-3 * table("""844 908 932 936 925 908 881 850 818 784 751 718 685 658 628 603 580
    558 538 522 506 490 478 467 457 448 438 431 424 420 414 411 406""")
OSBORNE_2 = 1e-3 * table("""1366 1191 1112 1013 991 885 831 847 786 725 746 679 608 655 616 606
    602 626 651 724 649 649 694 644 624 661 612 558 533 495 500 423 395 375 372 391 396 405 428
    429 523 562 607 653 672 708 633 668 645 632 591 559 597 625 739 710 729 720 636 581 428 292
    162 98 54""")
TEN, TENTHS, GRID = upto(10), upto(10) / 10, upto(10) / 11


def rosenbrock(x):
    return np.r_[10 * (x[1::2] - x[::2] ** 2), 1 - x[::2]]


def freudenstein_roth(x):
    a, b = x
    return [a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((b + 1) * b - 14) * b]


def helix(x):
    turn = np.arctan(x[1] / x[0]) / (2 * np.pi) + (x[0] < 0) / 2
    return [10 * (x[2] - 10 * turn), 10 * (np.hypot(x[0], x[1]) - 1), x[2]]


def bard(x):
    u = upto(15)
    return BARD - x[0] - u / (u[::-1] * x[1] + np.minimum(u, u[::-1]) * x[2])


def gulf(x):
    t = upto(99) / 100
    return exp(-(abs(25 + (-50 * np.log(t)) ** (2 / 3) - x[1]) ** x[2]) / x[0]) - t


def box(x):
    return exp(-TENTHS * x[0]) - exp(-TENTHS * x[1]) - x[2] * (exp(-TENTHS) - exp(-TEN))


def powell_singular(x):
    a, b, c, d = x.reshape(-1, 4).T
    return np.r_[a + 10 * b, sqrt(5) * (c - d), (b - 2 * c) ** 2, sqrt(10) * (a - d) ** 2]


def wood(x):
    a, b, c, d = x
    valleys = [10 * (b - a**2), 1 - a, sqrt(90) * (d - c**2), 1 - c]
    return [*valleys, sqrt(10) * (b + d - 2), (b - d) / sqrt(10)]


def kowalik_osborne(x):
    u = SUBSTRATE
    return ENZYME - x[0] * (u**2 + u * x[1]) / (u**2 + u * x[2] + x[3])


def brown_dennis(x):
    t = upto(20) / 5
    return (x[0] + t * x[1] - exp(t)) ** 2 + (x[2] + x[3] * sin(t) - cos(t)) ** 2


def osborne_1(x):
    return OSBORNE_1 - x[0] - exp(-np.outer(10 * np.arange(33), x[3:])) @ x[1:3]


def biggs(x):
    t = upto(13) / 10
    y = exp(-t) - 5 * exp(-10 * t) + 3 * exp(-4 * t)
    return x[2] * exp(-t * x[0]) - x[3] * exp(-t * x[1]) + x[5] * exp(-t * x[4]) - y


def osborne_2(x):
    t = np.arange(65) / 10
    return OSBORNE_2 - x[0] * exp(-t * x[4]) - exp(-((t[:, None] - x[8:]) ** 2) * x[5:8]) @ x[1:4]


def watson(x):
    powers = (upto(29) / 29)[:, None] ** np.arange(len(x))
    fit = powers[:, :-1] @ (np.arange(1, len(x)) * x[1:]) - (powers @ x) ** 2 - 1
    return [*fit, x[0], x[1] - x[0] ** 2 - 1]


def penalty_2(x):
    grown, y = exp(x / 10), exp(TENTHS)
    small = np.r_[grown[1:] + grown[:-1] - y[1:] - y[:-1], grown[1:] - exp(-0.1)]
    return np.r_[x[0] - 0.2, sqrt(1e-5) * small, TEN[::-1] @ x**2 - 1]


def trigonometric(x):
    return 10 - cos(x).sum() + TEN * (1 - cos(x)) - sin(x)


def boundary_value(x):
    return -np.diff(np.pad(x, 1), 2) + (x + GRID + 1) ** 3 / 242


def integral_equation(x):
    green = np.minimum.outer(GRID, GRID) - np.outer(GRID, GRID)
    return x + green @ (x + GRID + 1) ** 3 / 22


def broyden_tridiagonal(x):
    return (3 - 2 * x) * x - np.r_[0, x[:-1]] - 2 * np.r_[x[1:], 0] + 1


def broyden_banded(x):
    band = np.tri(10, k=1) - np.tri(10, k=-6) - np.eye(10)
    return x * (2 + 5 * x**2) + 1 - band @ (x * (1 + x))


def chebyquad(x):
    integrals = [0 if k % 2 else 1 / (1 - k * k) for k in range(1, len(x) + 1)]
    return chebvander(2 * x - 1, len(x)).mean(axis=0)[1:] - integrals


# Where the paper gives two least values, this is the higher, which the standard start leads to.
PROBLEMS = {
    "Rosenbrock": (rosenbrock, [-1.2, 1], 0),
    "Freudenstein and Roth": (freudenstein_roth, [0.5, -2], 48.9842),
    "Powell badly scaled": (lambda x: [1e4 * x[0] * x[1] - 1, exp(-x).sum() - 1.0001], [0, 1], 0),
    "Brown badly scaled": (lambda x: [x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2], [1, 1], 0),
    "Beale": (lambda x: [1.5, 2.25, 2.625] - x[0] * (1 - x[1] ** upto(3)), [1, 1], 0),
    "Jennrich and Sampson": (
        lambda x: 2 + 2 * TEN - exp(TEN * x[0]) - exp(TEN * x[1]),
        [0.3, 0.4],
        124.362,
    ),
    "helical valley": (helix, [-1, 0, 0], 0),
    "Bard": (bard, [1, 1, 1], 8.21487e-3),
    "Gaussian": (
        lambda x: x[0] * exp(-x[1] * (4 - upto(15) / 2 - x[2]) ** 2 / 2) - BELL,
        [0.4, 1, 0],
        1.12793e-8,
    ),
    "Meyer": (
        lambda x: x[0] * exp(x[1] / (45 + 5 * upto(16) + x[2])) - MEYER,
        [0.02, 4000, 250],
        87.9458,
    ),
    "Gulf": (gulf, [5, 2.5, 0.15], 0),
    "Box": (box, [0, 10, 20], 0),
    "Powell singular": (powell_singular, [3, -1, 0, 1], 0),
    "Wood": (wood, [-3, -1, -3, -1], 0),
    "Kowalik and Osborne": (kowalik_osborne, [0.25, 0.39, 0.415, 0.39], 3.07505e-4),
    "Brown and Dennis": (brown_dennis, [25, 5, -5, -1], 85822.2),
    "Osborne 1": (osborne_1, [0.5, 1.5, -1, 0.01, 0.02], 5.46489e-5),
    "Biggs": (biggs, [1, 2, 1, 1, 1, 1], 5.65565e-3),
    "Osborne 2": (osborne_2, [1.3, 0.65, 0.65, 0.7, 0.6, 3, 5, 7, 2, 4.5, 5.5], 4.01377e-2),
    "Watson": (watson, np.zeros(12), 4.72238e-10),
    "extended Rosenbrock": (rosenbrock, [-1.2, 1] * 5, 0),
    "extended Powell": (powell_singular, [3, -1, 0, 1] * 3, 0),
    "penalty 1": (lambda x: [*(sqrt(1e-5) * (x - 1)), x @ x - 0.25], TEN, 7.08765e-5),
    "penalty 2": (penalty_2, np.full(10, 0.5), 2.93660e-4),
    "variably dimensioned": (
        lambda x: [*(x - 1), TEN @ (x - 1), (TEN @ (x - 1)) ** 2],
        1 - TENTHS,
        0,
    ),
    "trigonometric": (trigonometric, np.full(10, 0.1), 0),
    "Brown almost linear": (
        lambda x: [*(x[:-1] + x.sum() - 11), x.prod() - 1],
        np.full(10, 0.5),
        0,
    ),
    "boundary value": (boundary_value, GRID * (GRID - 1), 0),
    "integral equation": (integral_equation, GRID * (GRID - 1), 0),
    "Broyden tridiagonal": (broyden_tridiagonal, -np.ones(10), 0),
    "Broyden banded": (broyden_banded, -np.ones(10), 0),
    "linear of full rank": (lambda x: np.pad(x, (0, 10)) - x.sum() / 10 - 1, np.ones(10), 10),
    "linear of rank one": (lambda x: upto(20) * (TEN @ x) - 1, np.ones(10), 380 / 82),
    "linear with zero rows": (
        lambda x: np.r_[0, upto(18), 0] * (TEN @ np.pad(x[1:-1], 1)) - 1,
        np.ones(10),
        454 / 74,
    ),
    "Chebyquad": (chebyquad, upto(8) / 9, 3.51687e-3),
}
