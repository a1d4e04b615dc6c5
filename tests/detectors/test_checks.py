from functools import partial

import numpy as np
import pytest

from stream_monitor.detectors import BUILT_IN, checks, create
from stream_monitor.detectors.from_river import CLASSES
from stream_monitor.detectors.zscore import ZScore


@pytest.mark.parametrize("check", checks.CHECKS)
@pytest.mark.parametrize("name", [*BUILT_IN, *CLASSES])
def test_every_detector_keeps_the_contract(name, check):
    check(partial(create, name))


class Backwards(ZScore):
    def score(self, state, runs, residuals, scores, culprits):
        super().score(state, runs, residuals, scores, culprits)
        scores[1:] *= -1


class RelativeToTheBatch(ZScore):
    def score(self, state, runs, residuals, scores, culprits):
        super().score(state, runs, residuals, scores, culprits)
        scores[1:] += len(scores) / 100


class RemembersOutsideItsState(ZScore):
    windows = 0

    def learn(self, state, runs, residuals):
        self.windows += 1
        super().learn(state, runs, residuals + np.float32(self.windows / 10))


@pytest.mark.parametrize(
    ("flawed", "complaint"),
    [
        (Backwards, "outliers scored"),
        (RelativeToTheBatch, "batched"),
        (RemembersOutsideItsState, "restored"),
    ],
)
def test_the_checks_catch_a_flawed_detector(flawed, complaint):
    with pytest.raises(AssertionError, match=complaint):
        checks.check_detector(flawed)
