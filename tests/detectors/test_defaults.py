"""The default detectors agree with River, pandas and SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river.anomaly import HalfSpaceTrees
from scipy.spatial.distance import mahalanobis

from stream_monitor.detectors import create
from stream_monitor.detectors.base import WINDOW
from stream_monitor.detectors.checks import Bench
from stream_monitor.detectors.half_space_trees import REACH, river_scores
from stream_monitor.detectors.zscore import mean_and_variance
from stream_monitor.numerics import quantile

HOP = WINDOW // 2


def rows(count, seed=0, scale=2.0):
    return np.random.default_rng(seed).normal(0.3, scale, (count, 4)).astype(np.float32)


def hopping(name, data):
    """Scores from the first full window on, learning every half window as the engine does."""
    bench, scores = Bench(lambda sensors: create(name, sensors), data.shape[1]), []
    for end in range(WINDOW, len(data), HOP):
        bench.learn((0, data[end - WINDOW : end]))
        scores.append(bench.score((0, data[end : end + HOP])))
    return np.concatenate(scores)


def held(rolled):
    """A rolling statistic, as it stood at the last hop."""
    return np.repeat(rolled.to_numpy()[WINDOW - 1 : -1 : HOP], HOP, axis=0)


def by_river(points, window, seed=0):
    trees, scores = HalfSpaceTrees(window_size=window, seed=seed), []
    for point in points.tolist():
        scores.append(trees.score_one(dict(enumerate(point))))
        trees.learn_one(dict(enumerate(point)))
    return np.array(scores)


@pytest.mark.parametrize(("window", "seed"), [(250, 0), (40, 7)])
def test_the_compiled_trees_give_rivers_scores_bit_for_bit(window, seed):
    points = np.random.default_rng(seed).beta(2, 3, (1100, 6))
    ours = river_scores(points, window, seed)
    assert np.isnan(ours[:window]).all()
    assert ours[window:].tolist() == by_river(points, window, seed)[window:].tolist()


def test_the_detector_is_rivers_trees_on_squashed_residuals():
    data = rows(WINDOW + HOP)
    theirs = by_river(0.5 + 0.5 / REACH * data.astype(float), WINDOW)[WINDOW:]
    np.testing.assert_allclose(1 - np.exp(-hopping("half_space_trees", data)), theirs, atol=1e-6)


def test_the_z_score_agrees_with_pandas():
    data = rows(5 * HOP)
    rolling = pd.DataFrame(data).rolling(WINDOW)
    z = (data[WINDOW:] - held(rolling.mean())) / held(rolling.std())
    np.testing.assert_allclose(hopping("zscore", data), (z**2).max(axis=1), rtol=1e-4)


def test_the_iqr_agrees_with_pandas():
    data = rows(5 * HOP)
    low, high = (held(pd.DataFrame(data).rolling(WINDOW).quantile(q)) for q in (0.25, 0.75))
    z = (data[WINDOW:] - (low + high) / 2) / ((high - low) / 1.349)
    np.testing.assert_allclose(hopping("iqr", data), (z**2).max(axis=1), rtol=1e-4)


def test_mahalanobis_agrees_with_scipy():
    data = np.random.default_rng(0).uniform(-1.8, 1.8, (WINDOW + HOP, 4)).astype(np.float32)
    data[:, 1] = (data[:, 0] + data[:, 1]) / 1.4
    scatter = data[:WINDOW].T.astype(float) @ data[:WINDOW] / WINDOW
    shrunk = np.where(np.eye(4), scatter, scatter * WINDOW / (WINDOW + 4))
    theirs = [mahalanobis(row, np.zeros(4), np.linalg.inv(shrunk)) ** 2 for row in data[WINDOW:]]
    np.testing.assert_allclose(hopping("mahalanobis", data), theirs, rtol=1e-4)


def test_outliers_do_not_widen_mahalanobis():
    clean = rows(WINDOW + HOP, scale=1.0)
    dirty = clean.copy()
    dirty[:10] = 50
    np.testing.assert_allclose(
        hopping("mahalanobis", dirty), hopping("mahalanobis", clean), rtol=0.3
    )


def test_equal_values_have_a_variance_of_exactly_zero():
    values = np.array([138, 136, 137, 137, 135, 136, 135, 135, 135], np.float32)
    variances = [mean_and_variance(values[i : i + 3])[1] for i in range(7)]
    assert variances == pytest.approx(pd.Series(values).rolling(3).var()[2:].tolist())
    assert variances[-1] == 0


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-5, 5) | st.floats(-1e6, 1e6), min_size=1), st.floats(0, 1))
def test_the_quantile_is_numpys(values, share):
    ours = quantile(np.array(values, float), len(values), share)
    assert ours == pytest.approx(np.quantile(values, share), abs=1e-6)
