import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def plant():
    """Two quiet turbines. B's heat is far too high in rows 1,500 to 1,799."""
    random, frames = np.random.default_rng(7), []
    for turbine in "AB":
        fault = np.isin(np.arange(3000), np.arange(1500, 1800)) & (turbine == "B")
        columns = {
            "turbine_id": turbine,
            "timestamp": pd.date_range("2026-01-01", periods=3000, freq="10min", tz="UTC"),
            "gear_heat": random.normal(80, 1, 3000) + 20 * fault,
            "oil_pressure": random.normal(30, 2, 3000),
            "label": fault.astype(int),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames).sort_values("timestamp", kind="stable", ignore_index=True)


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="log.parquet"):
        (frame.to_csv if name.endswith(".csv") else frame.to_parquet)(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def open_report(page):
    """Opens a report with no network, and waits until every chart in sight is drawn."""

    def visit(path):
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_function(
            """() => [...document.querySelectorAll(".chart")].every(
                (c) => c.closest("details:not([open])") || c.querySelector(".main-svg"))"""
        )
        assert not [url for url in requests if url.startswith("http")]
        return page

    return visit
