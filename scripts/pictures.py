"""Draw the pictures in docs/images from simulated data. Needs the dev extra and Chromium."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import plotly.graph_objects as go
from environment import ROOT, STREAM_MONITOR
from playwright.sync_api import Page, sync_playwright
from plotly.subplots import make_subplots

from stream_monitor import Monitor
from stream_monitor.simulator import Fault, Fleet

IMAGES = ROOT / "docs" / "images"
SOLID = {"opacity": 1, "line_width": 1}
BLUE, GREY, RED = "#2563a8", "#9aa3ad", "#c8372d"


def method(page: Page, folder: Path) -> None:
    wear = Fault(0, "drifting_sensor", 2600, 5000, ("temperature_c",), 1.5)
    frame = Fleet(1, 4600, seed=3, faults=[wear], stops=False, repairs=False).frame()
    result = Monitor().process(frame)
    days, observed = frame.index / 144, frame.temperature_c
    titles = "The reading follows load and weather", "What they do not explain", "Score"
    figure = make_subplots(3, 1, shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.1)
    for row, values in enumerate((observed, observed - result.expected[:, 1], result.score), 1):
        dots = {"size": 3, "color": [RED if flagged else GREY for flagged in result.flagged]}
        figure.add_trace(go.Scatter(x=days, y=values, mode="markers", marker=dots), row, 1)
    figure.add_trace(go.Scatter(x=days, y=result.expected[:, 1], line={"color": BLUE, "width": 1}))
    figure.add_hline(result.config.detection.threshold, 3, 1, line_dash="dot", **SOLID)
    opened = next(event for event in result.incidents if event.status == "opened")
    incident = days[frame.timestamp.searchsorted(opened.timestamp)]
    for day, text in ((1000 / 144, "warm-up ends"), (2600 / 144, "drift"), (incident, "incident")):
        figure.add_vline(day, 2, 1, line_dash="dash", annotation_text=text, **SOLID)
    figure.update_layout(
        template="simple_white", showlegend=False, margin={"t": 30, "r": 10, "b": 60, "l": 10},
        yaxis_title="°C", yaxis2_title="°C", xaxis3_title="days",
    )  # fmt: skip
    figure.write_html(folder / "method.html", config={"staticPlot": True})
    page.set_viewport_size({"width": 1000, "height": 600})
    page.goto((folder / "method.html").as_uri())
    page.screenshot(path=IMAGES / "detection.png")


def report(page: Page, folder: Path) -> None:
    for command in ("simulate --turbines 8 --out fleet.csv", "backtest fleet.csv --out result"):
        subprocess.run([*STREAM_MONITOR, *command.split()], cwd=folder, check=True)
    page.set_viewport_size({"width": 1200, "height": 1300})
    page.goto((folder / "result/report.html").as_uri())
    page.wait_for_timeout(2000)
    page.screenshot(path=IMAGES / "report.png")


def console(page: Page, _: Path) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = f"demo --seconds 30 --no-browser --port {port}"
    with subprocess.Popen([*STREAM_MONITOR, *command.split()]):
        time.sleep(20)
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(f"http://127.0.0.1:{port}")
        page.wait_for_timeout(1000)
        page.screenshot(path=IMAGES / "console.png")


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for draw in (method, report, console):
            draw(browser.new_page(), Path(folder))
