from functools import partial

import numpy as np
import pytest
from river import anomaly

from stream_monitor.detectors import create
from stream_monitor.detectors.checks import Bench, healthy
from stream_monitor.detectors.zscore import ZScore
from stream_monitor.errors import InputError


@pytest.mark.parametrize("name", ["LODA", "anomaly.LODA", "river.anomaly.LODA"])
def test_a_river_class_gives_rivers_scores(name):
    window, later = healthy(30, 0), healthy(5, 1)
    theirs = anomaly.LODA(seed=0)
    for row in window.tolist():
        theirs.learn_one(dict(enumerate(row)))
    bench = Bench(partial(create, name))
    bench.detector.fit(bench.state, 0, window, 0)
    bench.detector.score = bench.detector.raw_scores
    ours = bench.score((0, later))
    assert ours == pytest.approx([theirs.score_one(dict(enumerate(r))) for r in later.tolist()])


@pytest.mark.parametrize("name", ["GaussianScorer", "StandardAbsoluteDeviation"])
def test_a_river_detector_of_one_variable_blames_its_sensor(name):
    bench = Bench(partial(create, name)).learn((0, healthy(50, 0)))
    assert bench.judge((0, np.diag([5, -5, 5, -5])))[1].tolist() == [0, 1, 2, 3]


@pytest.fixture
def _plug_ins(tmp_path, monkeypatch):
    package = tmp_path / "acme-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[stream_monitor.detectors]\n"
        "acme = stream_monitor.detectors.zscore:ZScore\n"
        "gone = acme_gone:Detector\n"
        "odd = json:loads\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures("_plug_ins")
def test_a_plug_in_is_found_by_its_entry_point():
    assert type(create("acme", 3)) is ZScore


@pytest.mark.usefixtures("_plug_ins")
@pytest.mark.parametrize(
    ("name", "message"),
    [("gone", "cannot be loaded"), ("odd", "subclass"), ("forest", "isolation_forest.*acme.*LODA")],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        create(name, 3)
