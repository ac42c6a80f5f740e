"""The same work as cvbook's, done with other libraries: exact derivatives, compiled if they can."""

import jax
import jax.numpy as jnp
import numpy as np
import optimistix as optx
import scipy.optimize
from filterpy.kalman import ExtendedKalmanFilter

import cvbook as cv
from cvbook.wirtinger import from_r, jacobian_to_r, to_r

jax.config.update("jax_enable_x64", True)


def jax_errors(net, x, y):
    """Return the errors of a three-layer network as a JAX function of the r form."""
    inputs, hidden, outputs = net.sizes
    x1 = jnp.asarray(np.column_stack([np.ones(len(x)), x]))

    def errors(r, _=None):
        w = jax.lax.complex(r[: net.n_weights], r[net.n_weights :])
        first = w[: hidden * (inputs + 1)].reshape(hidden, -1)
        second = w[first.size :].reshape(outputs, -1)
        e = 1 / (1 + 1j + jnp.exp(-x1 @ first.T)) @ second[:, 1:].T + second[:, 0] - y
        return jnp.concatenate([e.real.ravel(), e.imag.ravel()]) / np.sqrt(len(x))

    return errors


def compiled(function, *arguments):
    """Return a function of nothing that runs this one, compiled, and waits for its result."""
    ready, arguments = jax.jit(function), jax.device_put(arguments)
    ready(*arguments).block_until_ready()
    return lambda: ready(*arguments).block_until_ready()


def jax_derivative(name, net, w, x, y):
    """The "gradient" or the "hessian" of a network with its default activation, in the r form."""
    real = net.dtype is float

    def loss(r, x, y):
        *hidden, last = net.layers(r if real else jax.lax.complex(*jnp.split(r, 2)))
        for W in hidden:
            h = x @ W[:, 1:].T + W[:, 0]
            x = jnp.tanh(h) if real else 1 / (1 + 1j + jnp.exp(-h))
        e = x @ last[:, 1:].T + last[:, 0] - y
        return jnp.sum(e.real**2 + e.imag**2) / len(y)

    def hessian(r, x, y):  # jax.hessian takes every direction at once, and runs out of memory
        def column(v):
            return jax.jvp(lambda r: jax.grad(loss)(r, x, y), (r,), (v,))[1]

        return jax.lax.map(
            column, jnp.eye(len(r)), batch_size=max(1, min(len(r), 32_000 // len(x)))
        )

    return compiled(jax.grad(loss) if name == "gradient" else hessian, w if real else to_r(w), x, y)


def jax_recurrent(net, w, x, y):
    """The gradient of a recurrent network."""
    hidden = net.sizes[1]

    def loss(w, x, y):
        G, C, V = net.layers(w)

        def step(h, given):
            gates = jax.nn.sigmoid((jnp.hstack([given, h]) @ G[:, 1:].T + G[:, 0]).real)
            s = jnp.hstack([given, gates[:, hidden:] * h]) @ C[:, 1:].T + C[:, 0]
            c = jnp.tanh(s) if net.dtype is float else jnp.tanh(s.real) + 1j * jnp.tanh(s.imag)
            return h + gates[:, :hidden] * (c - h), None

        h, _ = jax.lax.scan(step, jnp.zeros((len(x), hidden), w.dtype), x.swapaxes(0, 1))
        e = h @ V[:, 1:].T + V[:, 0] - y
        return jnp.sum(e.real**2 + e.imag**2) / len(y)

    return compiled(jax.grad(loss), w, x, y)


def optimistix_bfgs(net, x, y, target):
    errors = jax_errors(net, x, y)

    def loss(r, _=None):
        return jnp.sum(errors(r) ** 2)

    class ToTarget(optx.BFGS):
        def terminate(self, fn, y, args, options, state, tags):
            return (state.f_info.f <= target) & ~state.first_step, state.result

    solver = ToTarget(rtol=0.0, atol=0.0)
    solve = jax.jit(
        lambda r: loss(optx.minimise(loss, solver, r, max_steps=60_000, throw=False).value)
    )
    return lambda w: float(solve(to_r(w))) <= target


def optimistix_lm(net, x, y, target):
    import lineax

    errors = jax_errors(net, x, y)

    class ToTarget(optx.LevenbergMarquardt):
        def terminate(self, fn, y, args, options, state, tags):
            return (jnp.sum(state.f_info.residual**2) <= target) & ~state.first_step, state.result

    # The normal equations by Cholesky are faster here than the default QR.
    solver = ToTarget(rtol=0.0, atol=0.0, linear_solver=lineax.Normal(lineax.Cholesky()))

    @jax.jit
    def solve(r):
        return jnp.sum(
            errors(optx.least_squares(errors, solver, r, max_steps=3_000, throw=False).value) ** 2
        )

    return lambda w: float(solve(to_r(w))) <= target


def scipy_bfgs(net, x, y, iterations):
    errors = jax_errors(net, x, y)
    both = jax.jit(jax.value_and_grad(lambda r: jnp.sum(errors(r) ** 2)))

    def solve(w):
        options = {"maxiter": iterations, "gtol": 0}
        fit = scipy.optimize.minimize(both, to_r(w), jac=True, method="BFGS", options=options)
        return fit.nit == iterations

    return solve


def scipy_lm(net, x, y, target):
    """SciPy's trust-region solver on cvbook's own errors and Jacobian."""

    def errors(r):
        return to_r((net.predict(from_r(r), x) - y).ravel())

    def jacobian(r):
        J = net.jacobian(from_r(r), x).reshape(-1, net.n_weights)
        return jacobian_to_r(J, np.zeros_like(J))

    def stop(intermediate_result):
        if 2 * intermediate_result.cost / len(x) <= target:
            raise StopIteration

    def solve(w):
        fit = scipy.optimize.least_squares(
            errors,
            to_r(w),
            jacobian,
            ftol=None,
            gtol=None,
            xtol=1e-15,
            max_nfev=3_000,
            callback=stop,
        )
        return 2 * fit.cost / len(x) <= target

    return solve


def jax_xor(method, target, max_iter):
    """Form A of H∞ learning on the 2-4-1 network, with jit and vmap."""
    x, y = map(jnp.asarray, cv.datasets.xor())
    c = 1 - method.gamma**-2

    def outputs(w):
        first = w[:12].reshape(4, 3)
        hidden = jax.nn.sigmoid(2.5 * (x @ first[:, 1:].T + first[:, 0]))
        return jax.nn.sigmoid(2.5 * (hidden @ w[13:] + w[12]))

    def loss(w):
        return jnp.mean((outputs(w) - y[:, 0]) ** 2)

    def epoch(state):
        w, epochs = state
        H, innovation = jax.jacrev(outputs)(w), y[:, 0] - outputs(w)
        d, downdates = jnp.zeros(17), []
        for h, e in zip(H, innovation, strict=True):
            # P is p0·I less a few rank-one terms, which is faster than storing it.
            u = method.p0 * h - sum(weight * (v @ h) * v for weight, v in downdates)
            d += u * (e - h @ d) / (method.noise + h @ u)
            downdates.append((c / (method.noise + c * h @ u), u))
        return w + d, epochs + 1

    def train(w):
        w, _ = jax.lax.while_loop(
            lambda s: (loss(s[0]) > target) & (s[1] < max_iter), epoch, (w, 0)
        )
        return loss(w)

    solve = jax.jit(jax.vmap(train))
    return lambda starts: bool((solve(starts) <= target).all())


def filterpy_ekf(net, x, y, method):
    """One epoch of filterpy's EKF on the r form, with cvbook's own Jacobian."""

    def jacobian(r, sample):
        J = net.jacobian(from_r(r), sample)[0]
        return jacobian_to_r(J, np.zeros_like(J))

    def predict(r, sample):
        return to_r(net.predict(from_r(r), sample)[0])

    def solve(w):
        ekf = ExtendedKalmanFilter(2 * net.n_weights, 2 * net.sizes[-1])
        ekf.x, ekf.P, ekf.R = to_r(w), ekf.P * method.p0 / 2, ekf.R * method.noise / 2
        for sample, measured in zip(x[:, None], y, strict=True):
            ekf.update(to_r(measured), jacobian, predict, args=(sample,), hx_args=(sample,))
        return net.loss(from_r(ekf.x), x, y) < 0.1 * net.loss(w, x, y)

    return solve
