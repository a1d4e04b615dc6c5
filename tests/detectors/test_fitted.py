from functools import partial

import numpy as np
import pytest

from stream_monitor.detectors import create, estimators
from stream_monitor.detectors.base import WINDOW
from stream_monitor.detectors.checks import Bench, healthy
from stream_monitor.detectors.fitted import REFIT_EVERY, SAMPLE, Fitted


@pytest.mark.parametrize(("rows", "sensors"), [(WINDOW, 6), (12, 2), (100, 30)])
@pytest.mark.parametrize("name", estimators.FITTERS)
def test_compiled_scores_are_scikit_learns(name, rows, sensors):
    window, later = healthy(rows, 0, sensors), 1.5 * healthy(600, 1, sensors)
    bench = Bench(partial(create, name), sensors)
    bench.detector.fit(bench.state, 0, window.astype(float), 0)
    bench.detector.score = bench.detector.raw_scores
    ours = bench.score((0, later))
    fitted = estimators.FITTERS[name](window.astype(float), 0)
    theirs = estimators.anomaly_scores(fitted, later.astype(float))
    if name == "one_class_svm":
        theirs = -np.log(-theirs / fitted.dual_coef_.sum())
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", estimators.FITTERS)
def test_scores_are_as_rare_on_gaussian_residuals_as_they_claim(name):
    bench = Bench(partial(create, name), 6).learn((0, healthy(WINDOW, 0, 6)))
    scores = bench.score((0, healthy(100_000, 1, 6)))
    for tail in (0.1, 0.001):
        assert tail / 3 < (scores > bench.detector.gaussian_quantile(tail)).mean() < 3 * tail


def test_outliers_in_the_sample_are_not_fitted_to():
    window = healthy(WINDOW, 0, 2)
    window[::50] = 9
    [sample] = Bench(Recorder, 2).learn((0, window)).detector.samples
    assert (sample.max() < 4, len(sample) > 245) == (True, True)


def test_the_autoencoder_blames_the_sensors_that_part_company():
    window = np.repeat(healthy(WINDOW, 0, 3), 2, axis=1) + 0.1 * healthy(WINDOW, 1, 6)
    bench = Bench(partial(create, "autoencoder"), 6).learn((0, window))
    assert estimators.autoencoder_layers(6) == (16, 3, 16)
    assert (bench.judge((0, 2 * np.eye(6)))[1] // 2).tolist() == [0, 0, 1, 1, 2, 2]


class Recorder(Fitted):
    def __init__(self, sensors):
        super().__init__(sensors)
        self.samples = []

    def model_tables(self):
        return {}

    def fit(self, state, row, sample, seed):
        self.samples.append(sample[:, 0])

    def raw_scores(self, state, runs, residuals, scores, culprits):
        scores[:] = 0


def test_fits_are_rare_and_the_sample_is_bounded_and_follows_the_stream():
    bench, hop = Bench(Recorder, 1), WINDOW // 2
    for start in range(0, (REFIT_EVERY + 3) * hop, hop):
        bench.learn((0, np.arange(start, start + WINDOW)[:, None]))
    first, full, later = bench.detector.samples
    assert (first.tolist(), full.tolist()) == (list(range(WINDOW)), list(range(SAMPLE)))
    assert len(set(later)) == SAMPLE
    assert np.median(later) > start / 2

    bench.detector.rebaselined(bench.state, 0)
    bench.learn((0, np.full((WINDOW, 1), -1)))
    assert bench.detector.samples[3].tolist() == [-1] * WINDOW
