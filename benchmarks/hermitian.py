"""Race BFGS's two matrices on random holomorphic networks, where the default is the Hermitian one.

The arguments are the first seed, and a weight decay, with which the default is the real one.
"""

import sys
import time

import numpy as np

import cvbook as cv

PROBLEMS, STARTS, ITERATIONS = 60, 7, 1_500


def draw(seed):
    rng = np.random.default_rng(seed)

    def square(*shape):
        return rng.uniform(-1, 1, shape) + 1j * rng.uniform(-1, 1, shape)

    inputs, outputs, samples = rng.integers(1, 6), rng.integers(1, 3), rng.choice([15, 50, 200])
    layers = rng.integers(2, 13, rng.choice([0, 1, 1, 1, 2]))
    hidden = rng.choice([cv.ShiftedSigmoid(), cv.Tanh(), cv.Sigmoid()])
    net = cv.MLP((inputs, *layers, outputs), hidden, bypass=rng.random() < 0.3)
    x = square(samples, inputs)
    x = x.real if rng.random() < 0.2 else x
    u = x @ square(inputs, outputs) / inputs**0.5
    targets = {
        "a network": net.predict(net.init(rng, 0.5), x),
        "holomorphic": np.exp(u),
        "not holomorphic": u * abs(u),
        "random": square(samples, outputs),
    }
    kind, noise = rng.choice(list(targets)), rng.choice([0, 0.1])
    y = targets[kind] + noise * square(samples, outputs)
    return f"{net.sizes}, {samples} samples, {kind}, noise {noise}", net, x, y


def race(net, x, y, decay, w):
    """Return the Hermitian matrix's time over the real one's: to a level both reach, and in all."""
    fits, seconds = [], []
    for hermitian in (True, False):
        began, method = time.process_time(), cv.BFGS(hermitian=hermitian)
        fits.append(cv.train(net, x, y, method, w, weight_decay=decay, max_iter=ITERATIONS))
        seconds.append(time.process_time() - began)
    level = max(1.01 * max(fit.loss for fit in fits), 1e-10)
    shares = [(1 + np.argmax(fit.history <= level)) / len(fit.history) for fit in fits]
    return seconds[0] * shares[0] / (seconds[1] * shares[1]), seconds[0] / seconds[1]


def main(first=2_000, decay=0.0):
    ratios = []
    for seed in range(int(first), int(first) + PROBLEMS):
        name, net, *problem = draw(seed)
        runs = [race(net, *problem, decay, w) for w in net.init(seed, 0.5, STARTS)]
        ratios.append(np.median(runs, axis=0))
        print(f"{ratios[-1][0]:.2f} {ratios[-1][1]:.2f}  {name}", flush=True)
    for name, column in zip(["To the same loss", "To the end"], np.transpose(ratios), strict=True):
        print(
            f"{name}: median {np.median(column):.2f}, worst {column.max():.2f}, "
            f"faster on {np.sum(column < 1)} and over 1.3 on {np.sum(column > 1.3)} of {PROBLEMS}"
        )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
