from itertools import pairwise

import numpy as np
import pytest

from stream_monitor import Config, Monitor
from stream_monitor.detectors.estimators import FITTERS
from stream_monitor.simulator import Fleet

NAMES = [*FITTERS, "StandardAbsoluteDeviation"]
CONFIG = Config(detection={"detectors": NAMES})
ODD = 2 * 2900


@pytest.fixture(scope="module")
def batch():
    [readings] = Fleet(2, 3000, faults=(), stops=False).batches()
    readings.values[ODD, :6] += [8, 30, -15, 600, 30, 8]
    return readings


@pytest.fixture(scope="module")
def whole(batch):
    return Monitor(CONFIG).process(batch)


def test_each_votes_on_a_blatant_reading_and_is_quiet_otherwise(whole):
    votes = whole.detector_scores >= CONFIG.detection.threshold
    assert dict(zip(NAMES, votes[ODD].tolist(), strict=True)) == dict.fromkeys(NAMES, True)
    assert (votes.mean(axis=0) < 0.01).all()  # the noise has heavy tails


def test_batch_cuts_and_restarts_change_nothing(batch, whole):
    cuts = [0, *sorted(np.random.default_rng(0).integers(1, len(batch), 8)), len(batch)]
    state, pieces = Monitor(CONFIG).state(), []
    for start, stop in pairwise(cuts):
        monitor = Monitor(CONFIG)
        assert monitor.restore(state) == []
        pieces.append(monitor.process(batch[start:stop]).detector_scores)
        state = monitor.state()
    np.testing.assert_array_equal(np.vstack(pieces), whole.detector_scores)
