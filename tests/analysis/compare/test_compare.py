import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from stream_monitor.analysis.compare.features import prepare
from stream_monitor.analysis.compare.methods import METHODS, supervised_reference

QUICK = ("--methods", "zscore,iqr")


@pytest.fixture(scope="module")
def accounts():
    """The last 10 of 500 accounts are far off in two columns each, and all of them left."""
    random = np.random.default_rng(3)
    usage = random.normal(size=(500, 1)) + random.normal(0, 0.3, (500, 4))
    for row in range(490, 500):
        usage[row, [row % 4, (row + 1) % 4]] += random.uniform(6, 12, 2) * [1, -1]
    frame = pd.DataFrame(100 + usage * [1, 10, 0.1, 5], columns=["logins", "gb", "<i>x", "seats"])
    odd = np.arange(500) >= 490
    return frame.assign(
        account_id=[f"acct-{n}" for n in range(500)],
        churn=np.where(odd | (np.arange(500) < 40), "Yes", "No"),
        label=odd.astype(int),
    )


@pytest.fixture
def compared(cli, saved, out):
    def run(frame, *flags):
        done = cli("compare", saved(frame), "--out", out, *flags)
        assert done.returncode == 0, done.stderr
        summary = json.loads((out / "summary.json").read_text("utf-8"))
        return summary, pd.read_parquet(out / "scores.parquet")

    return run


def test_every_method_finds_plain_outliers_and_the_report_opens(
    compared, accounts, out, open_report
):
    summary, scores = compared(accounts, "--label", "label")
    assert list(summary["methods"]) == list(METHODS)
    for name, measured in summary["methods"].items():
        assert measured["roc_auc"] == pytest.approx(
            metrics.roc_auc_score(accounts.label, scores[name])
        )
        assert measured["average_precision"] == pytest.approx(
            metrics.average_precision_score(accounts.label, scores[name])
        )
        assert measured["roc_auc"] > 0.9, name
    assert summary["supervised_reference"]["roc_auc"] > 0.7
    page = open_report(out / "report.html")
    assert page.locator("#map .point").count() == 500
    assert page.locator("#methods .scatterlayer .trace").count() == len(METHODS) + 2
    assert "<i>x" in page.locator("#differences").inner_text()


def test_with_no_labels_it_explains_rows_and_measures_lift(compared, accounts):
    table = accounts.drop(columns="label")
    flags = ("--methods", "zscore,isolation-forest", "--outcome", "churn", "--top", 0.02)
    summary, scores = compared(table, *flags)
    assert list(scores["account_id"][scores["flagged"]]) == list(table["account_id"][490:])
    assert summary["consensus"]["outcome"]["lift"] == pytest.approx(10)
    assert summary["methods"]["zscore"]["stability"] == 1
    top = summary["top_rows"][0]
    assert (top["name"], top["votes"]) == (f"acct-{top['row']}", 2)
    assert f"{table.columns[top['row'] % 4]} is" in top["reasons"]


def test_labels_never_reach_a_method(compared, accounts):
    _, scores = compared(accounts, *QUICK)
    _, blind = compared(accounts.drop(columns="label"), *QUICK)
    pd.testing.assert_series_equal(scores["consensus"], blind["consensus"])


def test_rows_that_taught_are_not_measured(compared, accounts, saved):
    assert compared(accounts, *QUICK, "--train-on-normal")[0]["judged"] == 255
    assert compared(accounts, *QUICK, "--warmup", 100)[0]["judged"] == 400
    normal = saved(accounts[:200].assign(gb=accounts["gb"] + 1000), "normal.parquet")
    summary, scores = compared(accounts, *QUICK, "--normal", normal)
    assert (summary["judged"], scores["zscore"].min() > 50) == (500, True)


def test_context_explains_a_column_away(compared):
    random = np.random.default_rng(0)
    load = random.uniform(0, 100, 300)
    load[7] = 50
    heat = load + random.normal(size=300) + 15 * (np.arange(300) == 7)
    summary, _ = compared(pd.DataFrame({"load": load, "heat": heat}), *QUICK, "--context", "load")
    assert summary["top_rows"][0]["row"] == 7


@pytest.mark.parametrize("name", METHODS)
def test_awkward_columns_give_finite_scores(name):
    coarse = np.random.default_rng(0).integers(0, 2, 120) * 1.0
    frame = pd.DataFrame({"a": coarse, "twice": 2 * coarse, "level": 5.0, "gaps": coarse[::-1]})
    frame.loc[:9, "gaps"], frame.loc[50, "a"] = np.nan, 3.4e38
    features = prepare(frame, frame, list(frame))
    scores = METHODS[name].run(features.reference, features.scaled, 0)
    assert features.constant == ["level"]
    assert np.isfinite(scores).all()


def test_the_supervised_reference_never_learns_from_later_rows():
    random = np.random.default_rng(0)
    times = random.permutation(240).astype("datetime64[D]")
    rows, labels = random.normal(size=(240, 2)), random.random(240) < 0.3
    late = times >= np.sort(times)[200]
    scores, _ = supervised_reference(rows, labels, times, None, 0)
    again, _ = supervised_reference(rows, labels ^ late, times, None, 0)
    np.testing.assert_array_equal(scores, again)
    assert np.isnan(scores).sum() == 40


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (500, ("--methods", "isolation_forrest"), "Did you mean isolation_forest?"),
        (500, ("--outcome", "left"), "left"),
        (500, ("--outcome", "account_id"), "holds 'acct-0'"),
        (500, ("--warmup", 500), "too few are left"),
        (500, ("--warmup", 50, "--train-on-normal"), "only one of"),
        (5, (), "5 rows to learn from"),
    ],
)
def test_bad_input_is_explained(cli, accounts, saved, out, rows, flags, message):
    done = cli("compare", saved(accounts[:rows]), "--out", out, *flags)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
