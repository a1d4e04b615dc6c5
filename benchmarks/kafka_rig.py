"""What the Kafka benchmarks share: a broker of their own, and worker processes."""

import argparse
import faulthandler
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import yaml

from stream_monitor import Config
from stream_monitor.cli import main
from stream_monitor.cli.terminal import set_up_logging
from stream_monitor.kafka.clients import connect
from stream_monitor.kafka.clients.port import Closing
from stream_monitor.kafka.subscription import Subscription
from stream_monitor.kafka.topics import ensure_topics, partitions_of
from stream_monitor.kafka.worker import compile_all

HERE = Path(__file__).resolve().parent
CLIENTS = ["kafka-python", "confluent"] if find_spec("confluent_kafka") else ["kafka-python"]

# Processes fork from one that has imported this module, so they start with the kernels loaded.
compile_all(Config())
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), os.getenv("PYTHONPATH")]))
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["kafka_rig"])


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--client", choices=CLIENTS, action="append", help="default: each in turn")
    return made


class Rig:
    """A broker in a scratch directory, and the workers that were started on it."""

    def __init__(self, home: Path) -> None:
        self.home, self.address = home, ""
        self.workers: list[WorkerProcess] = []

    def broker(self, *arguments: str) -> None:
        options = {"LOCAL_KAFKA_JAVA_OPTIONS": "-Xmx1g", **os.environ}
        done = subprocess.run(
            [sys.executable, HERE.parent / "scripts/kafka", *arguments],
            env={**options, "LOCAL_KAFKA_DIR": str(self.home / "broker")},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        self.address = done.stdout.strip() or self.address

    def config(self, prefix: str, client: str = "auto", kafka=None, **sections) -> Config:
        where = {"bootstrap_servers": self.address, "prefix": prefix, "client": client}
        return Config(kafka={**where, "metrics_port": None, **(kafka or {})}, **sections)

    def file(self, config: Config) -> Path:
        path = self.home / f"config-{len(self.workers)}.yaml"
        path.write_text(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False))
        return path

    def start(self, config: Config, *flags: str) -> "WorkerProcess":
        log = self.home / f"worker-{len(self.workers)}.log"
        self.workers.append(WorkerProcess(["run", "--config", str(self.file(config)), *flags], log))
        return self.workers[-1]


@contextmanager
def rig() -> Iterator[Rig]:
    set_up_logging()
    with tempfile.TemporaryDirectory() as home:
        made = Rig(Path(home))
        try:
            made.broker("start")
            yield made
        except TimeoutError:
            for worker in made.workers:
                if worker.process.is_alive():
                    worker.signal(signal.SIGUSR1)  # it logs where its threads are
                    time.sleep(0.5)
                    print(worker.log.read_text()[-5000:], file=sys.stderr)
            raise
        finally:
            for worker in made.workers:
                worker.process.kill()
            made.broker("stop", "--delete")


def _command(arguments: list[str], log: Path) -> None:
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    faulthandler.register(signal.SIGUSR1)
    main(arguments)


class WorkerProcess:
    """`stream-monitor run`, with its log in a file."""

    def __init__(self, arguments: list[str], log: Path) -> None:
        self.log = log
        log.touch()
        self.process = processes.Process(target=_command, args=(arguments, log))
        self.process.start()

    def signal(self, number: int) -> None:
        os.kill(self.process.pid, number)

    def events(self, name: str) -> list[dict]:
        lines = self.log.read_text().splitlines(keepends=True)
        logged = [json.loads(line) for line in lines if line[0] + line[-2:] == "{}\n"]
        return [entry for entry in logged if entry["event"].startswith(name)]

    def megabytes(self, field: str = "VmRSS") -> float:
        """Resident memory, or with VmHWM its peak. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


class Progress(Closing):
    """The readings topic's ends and the workers' committed offsets, by partition."""

    def __init__(self, config: Config) -> None:
        self._client = connect(config.kafka.model_copy(update={"client": "auto"}))
        topic = ensure_topics(self._client)["readings"]
        self._partitions = partitions_of(config.kafka.topic("readings"), topic)
        self._bookmarks = self._client.bookmarks(config.kafka.prefix)

    def ends(self) -> list[int]:
        found = self._client.offsets(self._partitions, "end")
        return [found[partition] for partition in self._partitions]

    def committed(self) -> list[int]:
        marks = self._bookmarks.get(self._partitions)
        return [marks[p].offset if p in marks else 0 for p in self._partitions]

    def lag(self) -> int:
        return sum(self.ends()) - sum(self.committed())

    def close(self) -> None:
        self._bookmarks.close()
        self._client.close()


def wait_for(condition: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s")
        time.sleep(0.1)


def published(config: Config, stream: str) -> dict[str, list[dict]]:
    """Each turbine's committed messages, in order."""
    messages = defaultdict(list)
    with Subscription(config.kafka, [stream]) as subscription:
        for records in subscription.follow(drain=True):
            for message in map(json.loads, records.values):
                messages[message["turbine_id"]].append(message)
    return messages


def verdict(name: str, measured: str, target: str, met: bool) -> bool:
    print(
        f"{name:<58} {measured:>14}   target {target:<10} {'met' if met else 'MISSED'}", flush=True
    )
    return met
