"""Kill, freeze, add and remove workers and restart the broker while readings flow.

The alerts and incident events must then equal the backtest's: none lost, none repeated, and in
order for each turbine. The seed fixes the faults and their timing, as far as a scheduler allows.
"""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from argparse import Namespace
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from kafka_rig import CLIENTS, Rig, WorkerProcess, parser, published, rig, wait_for

from stream_monitor import Config
from stream_monitor.kafka.sending import Sender
from stream_monitor.simulator import Fleet

SESSION_SECONDS = 2
MOST_WORKERS = 4
PIECES = 20  # of readings after each fault, spread over the pause before the next
DECK = ["kill"] * 4 + ["freeze", "join"] * 3 + ["leave"] * 2 + ["crash broker"]
ORDERLY_RESTART = 0.3  # the share of the broker's restarts


def backtest(bench: Rig, config: Config, fleet: Fleet) -> dict[str, dict[str, list[dict]]]:
    log, out = bench.home / "fleet.parquet", bench.home / "backtest"
    fleet.frame()[["turbine_id", "timestamp", *config.channels]].to_parquet(log)
    command = ["backtest", log, "--out", out, "--no-report", "--config", bench.file(config)]
    entry = "from stream_monitor.cli import main; main()"
    subprocess.run([sys.executable, "-c", entry, *command], check=True, capture_output=True)
    expected = {}
    for stream in ("alerts", "incidents"):
        expected[stream] = defaultdict(list)
        for message in map(json.loads, (out / f"{stream}.jsonl").read_text().splitlines()):
            expected[stream][message["turbine_id"]].append(message)
    return expected


def feed(
    config: Config, fleet: Fleet, size: int, pause: float, permits: threading.Semaphore
) -> None:
    with Sender(config) as sender:
        for batch in fleet.batches(size):
            permits.acquire()
            sender.send(batch)
            time.sleep(pause / PIECES)


class Havoc:
    def __init__(self, bench: Rig, configs: list[Config], seed: int) -> None:
        self.bench, self.configs, self.random = bench, cycle(configs), random.Random(seed)
        self.alive = [self.start(), self.start()]
        self.leaving: list[WorkerProcess] = []
        self.thaws: dict[WorkerProcess, threading.Timer] = {}

    def start(self, *flags: str) -> WorkerProcess:
        return self.bench.start(next(self.configs), *flags)

    def awake(self) -> list[WorkerProcess]:
        return [w for w in self.alive if w not in self.thaws or not self.thaws[w].is_alive()]

    def strike(self, fault: str) -> None:
        if fault == "crash broker":
            orderly = self.random.random() < ORDERLY_RESTART
            self.bench.broker("restart", *([] if orderly else ["--kill"]))
            return
        victim = self.awake()[int(self.random.random() * len(self.awake()))]
        if fault == "freeze":
            victim.signal(signal.SIGSTOP)
            seconds = SESSION_SECONDS * self.random.uniform(1.2, 2.5)
            self.thaws[victim] = threading.Timer(seconds, victim.signal, [signal.SIGCONT])
            self.thaws[victim].start()
        elif fault == "kill":
            victim.signal(signal.SIGKILL)
            self.alive.remove(victim)
        elif fault == "leave" or len(self.alive) >= MOST_WORKERS:
            victim.signal(signal.SIGTERM)
            self.alive.remove(victim)
            self.leaving.append(victim)
        if fault == "join" or not self.awake():
            self.alive.append(self.start())

    def check(self) -> None:
        """No fault may make a worker give up."""
        for worker in self.alive + self.leaving:
            clean = worker in self.leaving and worker.process.exitcode in (0, -signal.SIGTERM)
            if worker.process.exitcode is not None and not clean:
                sys.exit(f"A worker ended by itself:\n{worker.log.read_text()[-4000:]}")

    def finish(self) -> None:
        for timer in self.thaws.values():
            timer.join()
        last = self.start("--drain")
        wait_for(lambda: self.check() or last.process.exitcode is not None, 300)
        self.leaving, self.alive = [*self.leaving, *self.alive, last], []
        for worker in self.leaving:
            worker.process.terminate()
        wait_for(lambda: all(worker.process.exitcode is not None for worker in self.leaving), 40)
        self.check()


def trial(bench: Rig, clients: list[str], fleet: Fleet, given: Namespace, expected: dict) -> bool:
    faults, seed, pause = given.faults, given.seed, given.pause
    client, session = "-and-".join(clients), {"session_timeout": SESSION_SECONDS}
    configs = [bench.config(f"chaos-{client}", name, session) for name in clients]
    outside = bench.config(f"chaos-{client}")
    began, first = time.monotonic(), len(bench.workers)
    havoc = Havoc(bench, configs, seed)
    plan = [fault for _ in range(faults) for fault in havoc.random.sample(DECK, len(DECK))]
    if faults < len(DECK):
        plan = havoc.random.sample(sorted(set(DECK)), len(set(DECK))) + plan
    size, permits = fleet.turbines * fleet.readings // (faults * PIECES), threading.Semaphore(0)
    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed, outside, fleet, size, pause, permits)
        try:
            wait_for(lambda: any(worker.events("Judging") for worker in havoc.alive))
            for fault in plan[:faults]:
                permits.release(PIECES)
                time.sleep(pause * havoc.random.uniform(0.25, 1.75))
                havoc.check()
                havoc.strike(fault)
        finally:
            permits.release(fleet.readings)
        feeding.result()
    havoc.finish()

    workers = bench.workers[first:]
    print(f"{client}: {fleet.turbines * fleet.readings:,} readings, {dict(Counter(plan[:faults]))}")
    print(
        f"  {len(workers)} workers, {sum(len(w.events('Judging')) for w in workers)} assignments, "
        f"{sum(len(w.events('Starting again')) for w in workers)} fresh starts, "
        f"{time.monotonic() - began:.0f} s"
    )
    for worker in workers:
        for event in worker.events("Left behind"):
            print(f"  would not close: {event['call']}")
    same = True
    for stream, wanted in expected.items():
        got = {
            name: kept
            for name, messages in published(outside, stream).items()
            if (kept := [message for message in messages if message.get("kind") != "silence"])
        }
        wrong = [name for name in {*got, *wanted} if got.get(name) != wanted.get(name)]
        counts = [sum(map(len, messages.values())) for messages in (got, wanted)]
        outcome = f"{len(wrong)} turbines DIFFER" if wrong else "identical"
        print(f"  {stream}: {counts[0]:,} published, {counts[1]:,} in the backtest: {outcome}")
        same &= not wrong and counts[1] > 0
    return same


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--faults", type=int, default=52)
    options.add_argument("--turbines", type=int, default=200)
    options.add_argument("--readings", type=int, default=10_500, help="for each turbine")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--pause", type=float, default=2, help="mean seconds between faults")
    options.add_argument("--mixed", action="store_true", help="one trial, with both clients")
    given = options.parse_args()
    fleet = Fleet(given.turbines, given.readings, given.seed)
    with rig() as bench:
        expected = backtest(bench, bench.config("backtest"), fleet)
        clients = given.client or CLIENTS
        groups = [clients] if given.mixed else [[client] for client in clients]
        outcomes = [trial(bench, group, fleet, given, expected) for group in groups]
    sys.exit(not all(outcomes))
