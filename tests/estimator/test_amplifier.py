import copy
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from common import normal
from scipy.signal import firwin, lfilter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from cvbook.estimator import AmplifierModel, amplifier, load
from cvbook.measured import nmse


def signal(seed, length, band=0.3):
    x = lfilter(firwin(61, band), 1, normal(seed, length + 60))[60:]
    return 0.3 * x / x.std()


def saturating(x, limit=0.7):
    """A filter, a soft limiter that also turns the phase, and another filter."""
    u = lfilter([1, 0.25 - 0.1j, 0.05], 1, x)
    u = u / (1 + abs(u / limit) ** 4) ** 0.25 * np.exp(0.5j * abs(u) ** 2)
    return lfilter([1, -0.15j, 0.04], 1, u)


def polynomial(x):
    return lfilter([1, 0.2j], 1, x) + lfilter([-0.4 + 0.1j, 0.1, -0.05j], 1, x * abs(x) ** 2)


def capture(seed, length, device=saturating):
    """Return an input, and an output with noise at about −45 dB."""
    x = signal(seed, length)
    return x, device(x) + 0.0014 * normal(seed + 100, length)


def small(**settings):
    sizes = {"memory": 6, "lookahead": 1, "span": 5, "steered": 3, "hidden": 4, "epochs": 4}
    return AmplifierModel(**sizes | settings)


X, Y = capture(0, 1500)
FRESH = signal(1, 2500)


def error(model, device=saturating):
    return nmse(model.predict(FRESH), device(FRESH))


@pytest.fixture(scope="module")
def trained():
    return small().fit(X, Y)


@pytest.fixture
def model(trained):
    return copy.deepcopy(trained)


@pytest.mark.parametrize("device", [saturating, polynomial])
@pytest.mark.parametrize(("length", "bound"), [(60, -20), (300, -32), (1500, -44)])
def test_the_defaults_generalise(device, length, bound):
    assert error(AmplifierModel().fit(*capture(2, length, device)), device) < bound


def test_one_pass_over_a_long_capture_averages_the_noise_away():
    assert error(small(hidden=8, steered=5, epochs=1).fit(*capture(3, 60_000))) < -48


@pytest.mark.parametrize(("level", "gain"), [(1e-9, 1e18), (1e200, 1e-300), (1, -30j)])
def test_units_and_gain_do_not_matter(model, level, gain):
    scaled = small().fit(level * X, level * gain * Y)
    assert nmse(scaled.predict(level * FRESH), level * gain * saturating(FRESH)) < error(model) + 3


def test_an_exactly_linear_device_with_no_noise():
    assert error(small(epochs=20).fit(X, 2j * X), lambda x: 2j * x) < -70


@pytest.mark.parametrize("delay", [-40, 7, 150])
def test_a_delay_is_found(delay):
    model = small().fit(X, np.roll(Y, delay))
    assert model.delay_ == delay
    assert nmse(model.predict(FRESH), np.roll(saturating(FRESH), delay), edge=160) < -36


def test_a_repeating_signal_gets_the_nearest_delay():
    x = np.tile(X[:100], 10)
    assert small(epochs=1).fit(x, np.roll(saturating(x), 5)).delay_ == 5


def test_a_burst_among_silence_is_learnt():
    assert error(small().fit(np.pad(X, 10_000), np.pad(Y, 10_000))) < -38


def test_the_mirror_terms_learn_an_imbalance():
    def unbalanced(x):
        return saturating(x) + 0.05 * x.conj()

    data = capture(0, 1500, unbalanced)
    assert error(small().fit(*data), unbalanced) < -38
    assert error(small(mirror=False).fit(*data), unbalanced) > -28


def test_the_constant_learns_a_dc_offset():
    def leaking(x):
        return saturating(x) + 0.05 - 0.02j

    data = capture(0, 1500, leaking)
    assert error(small().fit(*data), leaking) < -38
    assert error(small(offset=False).fit(*data), leaking) > -22


def test_without_them_turning_the_input_turns_the_output():
    model, turn = small(mirror=False, offset=False).fit(X, Y), np.exp(0.7j)
    np.testing.assert_allclose(model.predict(turn * FRESH), turn * model.predict(FRESH), atol=1e-12)
    assert not model.predict(np.zeros(3)).any()


def test_the_signal_is_zero_outside_its_ends(model):
    padded = model.predict(np.pad(FRESH, 777))[777:-777]
    np.testing.assert_allclose(padded, model.predict(FRESH), atol=1e-12)
    assert abs(model.predict(np.zeros(3))).max() < 1e-3 and model.predict([0.1]).shape == (1,)


@pytest.mark.parametrize("lookahead", [0, 3])
def test_it_looks_no_further_ahead_than_it_may(lookahead):
    model = small(lookahead=lookahead, span=30, steered=10, epochs=1).fit(X, Y)
    nudged = FRESH + 0.1 * (np.arange(len(FRESH)) == 100)
    changed = np.flatnonzero(abs(model.predict(nudged) - model.predict(FRESH)) > 1e-12)
    assert changed.tolist() == list(range(100 - lookahead, 106))


def test_parameters_are_counted_in_reals(model):
    assert model.n_parameters_ == model.weights_.size == 2 * (7 + 3 + 1) + 4 * (2 * 3 + 14)
    assert model.weights_.dtype == float
    assert small(hidden=0, mirror=False, offset=False).fit(X, Y).n_parameters_ == 14


def test_the_score_is_r_squared(model):
    y = Y + 0.1
    expected = 1 - np.mean(abs(model.predict(X) - y) ** 2) / y.var()
    assert model.score(X, y) == pytest.approx(expected)


def test_a_grid_search_prefers_the_nonlinear_model():
    search = GridSearchCV(small(epochs=2), {"hidden": [0, 3]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"hidden": 3}


def test_the_seed_fixes_the_result(model):
    np.testing.assert_array_equal(clone(model).fit(X, Y).weights_, model.weights_)
    assert not np.allclose(small(seed=1).fit(X, Y).weights_, model.weights_)


def test_partial_fit_follows_a_drift(model):
    def hotter(x):
        return 0.9 * saturating(x, limit=0.6)

    assert error(model, hotter) > -22
    for seed in range(10, 18):
        model.partial_fit(*capture(seed, 1500, hotter))
    assert error(model, hotter) < -36 and model.n_samples_seen_ == 9 * 1500


def test_partial_fit_takes_a_stream_in_pieces():
    x, y = capture(4, 4000)
    model = small().partial_fit(x[:200], y[:200])
    before = error(model)
    for first in range(200, 4000, 200):
        model.partial_fit(x[first : first + 200], y[first : first + 200])
    assert error(model) < min(before - 1, -38)


def test_silence_makes_it_forget_nothing(model, trained):
    model.partial_fit(np.zeros(5000), np.zeros(5000))
    np.testing.assert_array_equal(model.weights_, trained.weights_)


def test_a_loaded_model_predicts_and_learns_identically(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict(FRESH), model.predict(FRESH))
    more = capture(5, 500)
    np.testing.assert_array_equal(
        loaded.partial_fit(*more).predict(FRESH), model.partial_fit(*more).predict(FRESH)
    )


def test_a_version_1_file_still_serves():
    model = AmplifierModel.load(Path(__file__).with_name("amplifier_v1.npz"))
    assert model.n_parameters_ == 62 and error(model) == pytest.approx(-50.8878, abs=1e-3)
    assert error(model.partial_fit(*capture(6, 1000))) < -45


@pytest.mark.parametrize(
    "change",
    [
        {"weights_": np.ones(3)},
        {"information_": np.eye(2)},
        {"levels_": (1.0, np.nan)},
        {"architecture_": [1]},
    ],
)
def test_a_file_whose_parts_disagree_is_refused(model, tmp_path, change):
    vars(model).update(change)
    model.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model.npz")


@pytest.mark.parametrize("size", [3, 30, 3000])
@pytest.mark.parametrize("side", [0, 1], ids=["x", "y"])
def test_a_glitch_does_not_spoil_the_fit(side, size):
    signals = capture(0, 4000)
    signals[side][[700, 701, 2900]] = size
    model = small().fit(*signals)
    assert model.delay_ == 0 and error(model) < -45


def test_a_divergence_is_explained_and_loses_nothing(model, trained, monkeypatch):
    monkeypatch.setattr("cvbook.kernels.forms.Information.solve", lambda self, b: np.nan * b)
    with pytest.raises(ValueError, match="diverged"):
        model.partial_fit(X, Y)
    np.testing.assert_array_equal(model.weights_, trained.weights_)


def test_new_settings_wait_for_the_next_fit(model, trained):
    model.set_params(memory=20, hidden=1, delay=4)
    np.testing.assert_array_equal(model.predict(FRESH), trained.predict(FRESH))
    assert model.partial_fit(X, Y).n_parameters_ == trained.n_parameters_


@pytest.mark.parametrize(
    "wrap", [list, pd.Series, pd.DataFrame, lambda s: s[:, None], lambda s: np.repeat(s, 2)[::2]]
)
def test_ordinary_containers(wrap):
    x, y = X[:100].astype(np.complex64), Y[:100].astype(np.complex64)
    x.flags.writeable = y.flags.writeable = False
    clean = small().fit(x.astype(complex), y.astype(complex)).predict(x)
    np.testing.assert_allclose(small().fit(wrap(x), wrap(y)).predict(wrap(x)), clean, atol=1e-9)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, Y[:-1], "x has 1500 samples but y has 1499"),
        ([], [], "x is empty"),
        (X, np.append(Y[1:], np.nan), "y contains NaN"),
        (np.column_stack([X.real, X.imag]), Y, "x must be one signal.*join I and Q"),
        (["a"], [1], "x must hold numbers"),
    ],
)
def test_bad_data_are_named_and_lose_nothing(model, trained, method, x, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(model, method)(x, y)
    np.testing.assert_array_equal(model.predict(X), trained.predict(X))


def test_a_failure_in_training_loses_nothing(model, trained):
    for x, y in [(1e200 * X, Y), (X, 1000 * Y)]:
        with pytest.raises(ValueError, match="same units"):
            model.partial_fit(x, y)
    with pytest.raises(ValueError, match="y is zero throughout"):
        model.fit(X, 0 * Y)
    np.testing.assert_array_equal(
        model.partial_fit(X, Y).weights_, copy.deepcopy(trained).partial_fit(X, Y).weights_
    )


@pytest.mark.parametrize(
    "setting",
    [
        {"memory": 0},
        {"lookahead": -1},
        {"span": 2.5},
        {"steered": 0},
        {"hidden": 10**6},
        {"mirror": "no"},
        {"offset": 0.1},
        {"delay": 5000},
        {"epochs": 0},
        {"truncated": 1},
        {"seed": -1},
    ],
)
def test_bad_settings_are_named(setting):
    model = small(**setting)
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_an_interrupted_fit_keeps_what_it_learnt(monkeypatch):
    learn = amplifier._learn

    def impatient(network, state, *block):
        if state.rows > 2000:
            raise KeyboardInterrupt
        return learn(network, state, *block)

    monkeypatch.setattr(amplifier, "_learn", impatient)
    with pytest.warns(UserWarning, match="interrupted"):
        model = small(epochs=1000).fit(X, Y)
    assert error(model) < -30


def test_predict_needs_little_more_memory_than_its_result(model):
    x = np.tile(FRESH, 160)
    tracemalloc.start()
    try:
        model.predict(x)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * x.nbytes
