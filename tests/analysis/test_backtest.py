import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from stream_monitor.analysis.backtest import backtest
from stream_monitor.config import Config
from stream_monitor.engine import Monitor
from stream_monitor.logs import open_log


def summary_of(out):
    return json.loads((out / "summary.json").read_text("utf-8"))


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_the_files_hold_what_the_engine_says(cli, plant, saved, out):
    done = cli("backtest", saved(plant), "--out", out, "--no-report")
    assert done.returncode == 0, done.stderr
    result = Monitor(Config(sensors=["gear_heat", "oil_pressure"])).process(plant)
    scores = pd.read_parquet(out / "scores.parquet")
    pd.testing.assert_frame_equal(scores, result.frame(), check_dtype=False)
    assert scores["score"][:2000].isna().all()
    assert (out / "alerts.jsonl").read_bytes() == b"".join(result.alert_lines())
    assert [event["summary"] for event in lines_of(out / "incidents.jsonl")] == [
        event.summary for event in result.incidents
    ]
    assert (out / "rejected.jsonl").read_bytes() == b""
    assert "Judged 4,000 of 6,000 readings from 2 turbines." in done.stdout
    assert "gear_heat is" in done.stdout


def test_the_summary_agrees_with_the_files(cli, plant, saved, out):
    gappy = plant.assign(oil_pressure=plant["oil_pressure"].mask(plant.index % 100 == 0))
    cli("backtest", saved(gappy), "--out", out, "--no-report", "--label", "label")
    summary, alerts = summary_of(out), lines_of(out / "alerts.jsonl")
    judged = pd.read_parquet(out / "scores.parquet").assign(label=plant["label"]).dropna()
    assert summary["labels"]["f1"] == pytest.approx(metrics.f1_score(judged.label, judged.flagged))
    assert summary["labels"]["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(judged.label, judged.score)
    )
    assert summary["flagged"] == len(alerts)
    assert summary["lone_alerts"] == sum(alert["incident_id"] is None for alert in alerts)
    assert summary["load"]["alerts_per_day"] == pytest.approx(len(alerts) / (1999 / 144))
    assert summary["quality"]["oil_pressure"]["missing"] == 60
    assert summary["turbines"]["B"]["flagged"] >= 300


def test_a_logbook_gives_the_lead_time(cli, plant, saved, out):
    logbook = pd.DataFrame(
        {"turbine_id": ["B", "A", "Z"], "timestamp": "2026-01-16T10:00:00Z", "component": "gearbox"}
    )
    flags = ("--failures", saved(logbook, "failures.csv"), "--horizon", 6)
    done = cli("backtest", saved(plant), "--out", out, *flags)
    failures = summary_of(out)["logbook"]["failures"]
    assert [failure["lead_days"] for failure in failures] == [pytest.approx(5, abs=0.2), None, None]
    assert "Warned of 1 of 2 failures" in done.stdout
    assert "Not counted: 1 failure" in done.stderr


def test_a_log_shorter_than_the_warm_up_says_so(cli, plant, saved, out):
    done = cli("backtest", saved(plant[:600]), "--out", out, "--warmup", 1000)
    assert done.returncode == 0
    for said in (done.stderr, (out / "report.html").read_text("utf-8")):
        assert "Nothing was judged" in said
        assert "--warmup 100" in " ".join(said.split())
    assert "incident" not in done.stdout


def test_a_failed_run_leaves_earlier_results_whole(plant, saved, out):
    log = open_log([saved(plant)], Config())
    backtest(log, out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}

    def interrupted():
        yield from log.chunks()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backtest(log, out, chunks=interrupted())
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_no_report_of_another_run_is_left_and_other_files_are(cli, plant, saved, out):
    cli("backtest", saved(plant), "--out", out)
    (out / "notes.txt").write_text("mine")
    cli("backtest", saved(plant[:3000]), "--out", out, "--no-report")
    assert not (out / "report.html").exists()
    assert (out / "notes.txt").read_text() == "mine"


def test_results_never_replace_the_input(cli, plant, saved, tmp_path):
    log = saved(plant, "scores.parquet")
    for out, message in ((tmp_path, "would replace"), (log, "is a file")):
        done = cli("backtest", log, "--out", out)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert pd.read_parquet(log).equals(plant)


def test_a_log_with_no_dates_is_told_in_steps(cli, plant, saved, out):
    bare = plant[plant["turbine_id"] == "B"][["gear_heat", "oil_pressure"]]
    done = cli("backtest", saved(bare, "bare.csv"), "--out", out)
    assert "step 1,5" in done.stdout
    assert "a day" not in done.stdout


def test_the_report_in_a_browser(cli, plant, saved, out, open_report):
    name, turbine = "<img src=x onerror=fail()> %{y}", "</script><b>B</b>"
    odd = plant.rename(columns={"gear_heat": name}).replace({"B": turbine})
    odd.loc[4000, "oil_pressure"] = 3.4e38
    cli("backtest", saved(odd), "--out", out)
    page = open_report(out / "report.html")

    first = page.locator("#incident-1")
    assert turbine in first.locator("summary").inner_text()
    assert first.locator(".gtitle").first.text_content() == name
    assert "zscore" in first.inner_text()
    assert turbine in page.locator("#timeline .ytick").all_text_contents()
    assert page.locator("main img").count() == 0
    drawn = first.locator(".chart").first.evaluate("c => c.data.map((trace) => trace.y)")
    _, expected, observed = (np.array(values, float) for values in drawn)
    assert np.nanmedian(expected) == pytest.approx(80, abs=1)
    assert 100 < np.nanmax(observed) < 105
    assert "ROC AUC" in page.locator("#labels").inner_text()

    other = page.locator("#turbines details").nth(1)
    other.locator("summary").click()
    other.locator(".heatmaplayer image").wait_for()
