import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from stream_monitor.analysis.metrics import EXACT_UP_TO, Confusion, Ranking, RankingTally

rows = st.lists(st.tuples(st.booleans(), st.integers(-3, 12)), min_size=2, max_size=60).filter(
    lambda pairs: len({label for label, _ in pairs}) == 2
)


@given(rows)
def test_measures_agree_with_scikit_learn_even_with_ties(pairs):
    labels, scores = np.array(pairs)[:, 0].astype(bool), np.array(pairs)[:, 1] / 3
    ranked, flagged = Ranking.of(labels, scores).metrics(), scores >= np.median(scores)
    counted = Confusion.of(labels[:1], flagged[:1]) + Confusion.of(labels[1:], flagged[1:])
    assert ranked.roc_auc == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert ranked.average_precision == pytest.approx(
        metrics.average_precision_score(labels, scores)
    )
    assert counted.precision == pytest.approx(metrics.precision_score(labels, flagged))
    assert counted.recall == pytest.approx(metrics.recall_score(labels, flagged))
    assert counted.f1 == pytest.approx(metrics.f1_score(labels, flagged))
    assert counted.false_alarm_rate == pytest.approx(1 - metrics.recall_score(~labels, ~flagged))


@given(rows)
def test_the_curve_lies_on_scikit_learns(pairs):
    labels, scores = np.array(pairs)[:, 0].astype(bool), np.array(pairs)[:, 1] / 3
    precisions, recalls, _ = metrics.precision_recall_curve(labels, scores)
    recall, precision = Ranking.of(labels, scores).curve()
    assert set(zip(recall[1:], precision[1:], strict=True)) <= set(
        zip(recalls, precisions, strict=True)
    )


def test_precision_at_k_shares_out_ties():
    labels = np.array([1, 1, 0, 0, 0], bool)
    assert Ranking.of(labels, np.array([9.0, 8, 7, 6, 5])).metrics().precision_at_k == {2: 1}
    assert Ranking.of(labels, np.ones(5)).metrics().precision_at_k == {2: pytest.approx(0.4)}


def test_one_class_defines_nothing():
    assert Ranking.of(np.zeros(3, bool), np.arange(3.0)).metrics().roc_auc is None
    assert Confusion(quiet=3).precision is Confusion(quiet=3).f1 is None


def test_a_long_stream_is_ranked_in_bins_to_four_places():
    random, tally = np.random.default_rng(0), RankingTally()
    labels = random.random(EXACT_UP_TO + 300_000) < 0.05
    scores = (random.exponential(0.4, len(labels)) + labels).astype(np.float32)
    for part in np.array_split(np.arange(len(labels)), 9):
        tally.add(labels[part], scores[part])
    binned, exact = tally.ranking(), Ranking.of(labels, scores).metrics()
    assert len(binned.scores) < 30_000
    assert binned.metrics().roc_auc == pytest.approx(exact.roc_auc, abs=1e-4)
    assert binned.metrics().average_precision == pytest.approx(exact.average_precision, abs=3e-4)
