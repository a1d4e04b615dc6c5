"""How soon the console shows a new incident, and how fast its pages load, in a real browser.

A simulated fleet sends a reading a turbine each second through a real broker and a worker. An
incident's delay runs from sending the reading that trips a limit until its card is on the page.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue

import httpx
from kafka_rig import rig, verdict, wait_for
from playwright.sync_api import Browser, sync_playwright

from stream_monitor import Config
from stream_monitor.config.plant import TURBINETECH_SENSORS, Sensor
from stream_monitor.kafka.sending import Sender
from stream_monitor.simulator import Fleet
from stream_monitor.simulator.turbinetech import TEMPERATURE, turbine_name

WARMUP = 30
TRIP = 140.0
LOADS = 5


class Plant:
    """Sends the fleet's readings, and overheats a turbine when asked to."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.overheat: SimpleQueue[int] = SimpleQueue()
        self.sent_at = 0.0

    def run(self, config: Config, turbines: int) -> None:
        fleet, hot = Fleet(turbines, None, faults=(), stops=False, repairs=False), []
        with Sender(config) as sender:
            for step, batch in enumerate(fleet.batches(size=turbines)):
                if self.stop.wait(1 if step > WARMUP else 0):
                    return
                if not self.overheat.empty():
                    hot.append(self.overheat.get())
                    self.sent_at = time.monotonic()
                batch.values[hot, TEMPERATURE] = TRIP + 5 + step % 7
                sender.send(batch)


def load_seconds(browser: Browser, url: str, shown: str) -> float:
    """With an empty cache, until `shown` is painted."""
    with browser.new_context(viewport={"width": 1920, "height": 1080}) as context:
        page = context.new_page()
        page.goto(url)
        return page.evaluate(
            """async (shown) => {
                do await new Promise(requestAnimationFrame); while (!document.querySelector(shown));
                await new Promise(requestAnimationFrame);
                return performance.now() / 1000;
            }""",
            shown,
        )


def report(name: str, seconds: list[float], target: float) -> bool:
    median, worst = statistics.median(seconds), max(seconds)
    label = f"{name} (median {median:.2f} s; worst is {worst / target:.2f} of target)"
    return verdict(label, f"{worst:.2f} s", f"{target:g} s", worst <= target)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turbines", type=int, default=1000)
    parser.add_argument("--incidents", type=int, default=10)
    options = parser.parse_args()
    with ExitStack() as stack:
        bench, plant = stack.enter_context(rig()), Plant()
        sensors = TURBINETECH_SENSORS | {"temperature_c": Sensor(unit="°C", trip_above=TRIP)}
        config = bench.config("console", sensors=sensors, detection={"warmup": WARMUP})
        bench.start(config)
        command = [sys.executable, "-m", "stream_monitor", "console", "--port", "0"]
        command += ["--config", str(bench.file(config)), "--store", str(bench.home)]
        console = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(console.terminate)
        address = console.stdout.readline().split()[-1]
        stack.enter_context(ThreadPoolExecutor()).submit(plant.run, config, options.turbines)
        stack.callback(plant.stop.set)

        def all_judged() -> bool:
            fleet = httpx.get(f"{address}/api/fleet").json()["turbines"]
            return sum(turbine["state"] != "warming_up" for turbine in fleet) >= options.turbines

        wait_for(all_judged)
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        loads = [load_seconds(browser, address, ".tiles a") for _ in range(LOADS)]
        charts = load_seconds(browser, f"{address}/turbine?id=T-001", ".chart .main-svg")
        page, delays = browser.new_page(), []
        page.goto(address)
        for turbine in range(options.incidents):
            plant.overheat.put(turbine)
            page.wait_for_function(
                """(name) => [...document.querySelectorAll('.card.critical h2')]
                    .some((title) => title.textContent === name)""",
                arg=turbine_name(turbine),
                polling=20,
            )
            delays.append(time.monotonic() - plant.sent_at)
    print(f"{options.turbines:,} turbines; a turbine's first chart is drawn in {charts:.2f} s")
    return all([report("Fleet page loads", loads, 1), report("New incident shows", delays, 2)])


if __name__ == "__main__":
    sys.exit(not main())
