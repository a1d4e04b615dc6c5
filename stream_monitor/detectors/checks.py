"""What every detector must do. Run `check_detector(YourDetector)` in your own tests."""

from collections.abc import Callable

import numpy as np

from stream_monitor.compiled import RUN, Array
from stream_monitor.detectors.base import NO_CULPRIT, WINDOW, Detector

Factory = Callable[[int], Detector]
SENSORS = 4


class Bench:
    """A detector and the state of a few turbines, driven as the engine drives them."""

    def __init__(self, factory: Factory, sensors: int = SENSORS, turbines: int = 2) -> None:
        self.detector = factory(sensors)
        self.state = {
            name: np.zeros((turbines, *map(int, table.axes)), table.dtype)
            for name, table in self.detector.tables().items()
        }

    def learn(self, *windows: tuple[int, Array]) -> "Bench":
        """Each window is a turbine's row in the state, and its residuals."""
        self.detector.learn(self.state, *_join(windows))
        return self

    def score(self, *pieces: tuple[int, Array]) -> Array:
        return self.judge(*pieces)[0]

    def judge(self, *pieces: tuple[int, Array]) -> tuple[Array, Array]:
        """The scores and culprits of the pieces, joined."""
        runs, residuals = _join(pieces)
        scores = np.full(len(residuals), _UNTOUCHED, np.float32)
        culprits = np.full(len(residuals), NO_CULPRIT, np.int16)
        self.detector.score(self.state, runs, residuals, scores, culprits)
        _require(scores[0] == _UNTOUCHED, "a score was written outside the runs")
        _require((residuals == _join(pieces)[1]).all(), "score changed the residuals")
        return scores[1:], culprits[1:]

    def stored(self, row: int) -> list[bytes]:
        return [np.asarray(array[row]).tobytes() for array in self.state.values()]


_UNTOUCHED = -12345


def _join(pieces: tuple[tuple[int, Array], ...]) -> tuple[Array, Array]:
    """Runs over the pieces, after one row that belongs to no run."""
    runs = np.zeros(len(pieces), RUN)
    runs["row"] = [row for row, _ in pieces]
    runs["stop"] = 1 + np.cumsum([len(rows) for _, rows in pieces])
    runs["start"] = [1, *runs["stop"][:-1]]
    blocks = [np.zeros((1, pieces[0][1].shape[1])), *(rows for _, rows in pieces)]
    return runs, np.concatenate(blocks, dtype=np.float32)


def healthy(rows: int, seed: int, sensors: int = SENSORS) -> Array:
    """Correlated Gaussian residuals of unit variance."""
    draws = np.random.default_rng(seed).standard_normal((rows, sensors + 1), np.float32)
    return 0.6 * draws[:, :1] + 0.8 * draws[:, 1:]


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def is_silent_until_it_has_learned(factory: Factory) -> None:
    bench = Bench(factory)
    _require(not any(a.dtype.hasobject for a in bench.state.values()), "state must be numbers")
    _require(np.isnan(bench.score((0, healthy(3, 0)))).all(), "scores must be NaN until ready")


def scores_outliers_higher(factory: Factory) -> None:
    bench = Bench(factory).learn((0, healthy(WINDOW, 0)))
    outliers = 8 * np.array([[1, -1, 1, -1], [-1, 1, 1, -1], [-1, -1, 1, 1]])
    scores, culprits = bench.judge((0, outliers))
    usual = np.quantile(bench.score((0, healthy(40, 1))), 0.9)
    _require((scores > usual).all(), f"outliers scored {scores}, and healthy readings {usual}")
    _require(((culprits >= NO_CULPRIT) & (culprits < SENSORS)).all(), "a culprit is no sensor")


def ignores_batch_cuts_and_other_turbines(factory: Factory) -> None:
    mine, other, later = healthy(WINDOW, 0), 3 * healthy(WINDOW // 2, 1), healthy(9, 2)
    alone, among = Bench(factory).learn((0, mine)), Bench(factory).learn((0, other), (1, mine))
    _require(alone.stored(0) == among.stored(1), "state depends on the row or on other turbines")
    whole = alone.score((0, later))
    mixed = among.score((0, other[:5]), (1, later[:2]))[5:]
    single = [among.score((1, later[i : i + 1]))[0] for i in range(2, len(later))]
    _require((whole == [*mixed, *single]).all(), "scores depend on how readings are batched")
    _require(alone.stored(0) == among.stored(1), "score changed the state")
    _require((whole == alone.score((0, later))).all(), "scoring again gave other scores")


def goes_on_from_its_state_alone(factory: Factory) -> None:
    stream, later = healthy(2 * WINDOW, 0), healthy(5, 1)
    first, restored = Bench(factory).learn((0, stream[:WINDOW])), Bench(factory)
    for name, array in first.state.items():
        restored.state[name][1] = array[0]
    for start in (WINDOW // 2, WINDOW):
        same = first.score((0, later)) == restored.score((1, later))
        _require(same.all(), "a restored detector scores differently")
        for bench, row in ((first, 0), (restored, 1)):
            if start == WINDOW:
                bench.detector.rebaselined(bench.state, row)
            bench.learn((row, stream[start : start + WINDOW]))
    _require(first.stored(0) == restored.stored(1), "a restored detector learns differently")


def stays_finite(factory: Factory) -> None:
    awkward = {
        "identical rows": np.zeros((WINDOW, SENSORS)),
        "coarse sensors": np.rint(healthy(WINDOW, 0) / 4),
        "sensors that are exact multiples": healthy(WINDOW, 0, 1) * np.arange(1, SENSORS + 1) / 2,
        "a short window": healthy(10, 0),
        "one sensor": healthy(WINDOW, 0, 1),
    }
    for name, window in awkward.items():
        sensors = window.shape[1]
        later = np.vstack([window[:2], healthy(2, 1, sensors), np.full(sensors, 1e6)])
        scores = Bench(factory, sensors).learn((0, window)).score((0, later))
        _require(np.isfinite(scores).all(), f"with {name}, the scores were {scores}")


CHECKS = (
    is_silent_until_it_has_learned,
    scores_outliers_higher,
    ignores_batch_cuts_and_other_turbines,
    goes_on_from_its_state_alone,
    stays_finite,
)


def check_detector(factory: Factory) -> None:
    """Raise AssertionError unless `factory(sensors)` makes a detector that keeps the contract."""
    for check in CHECKS:
        check(factory)
