"""Send a worker 20 million readings with faults, and watch its memory. Needs 6 GB of disk."""

import sys

import numpy as np
from kafka_rig import CLIENTS, Progress, Rig, parser, rig, verdict, wait_for

from stream_monitor.kafka.sending import Sender
from stream_monitor.kafka.topics import delete_topics
from stream_monitor.simulator import Fleet

BATCH, AHEAD = 100_000, 300_000  # readings between samples, and that may await the worker
PARTS = 10
GROWTH = 1.05


def trial(bench: Rig, client: str, fleet: Fleet, per_record: int) -> bool:
    config, samples = bench.config(f"soak-{client}", client), []
    worker = bench.start(config)
    with Sender(bench.config(config.kafka.prefix)) as sender, Progress(config) as progress:
        for batch in fleet.batches(BATCH):
            sender.send(batch, per_record)
            wait_for(lambda: progress.lag() * per_record < AHEAD)
            samples.append(worker.megabytes())
        sender.flush()
        wait_for(lambda: not progress.lag())
    worker.process.terminate()
    worker.process.join()
    delete_topics(config.kafka)
    parts = [float(np.median(part)) for part in np.array_split(samples, PARTS)]
    print(f"  {worker.log.read_text().splitlines()[-1]}")
    print(f"  MB resident, by tenths: {' '.join(f'{part:.0f}' for part in parts)}")
    # A restart would hide a leak. The first fifth fills the turbines' windows.
    growth = np.mean(parts[-2:]) / np.mean(parts[2:4])
    met = growth <= GROWTH and len(worker.events("Judging")) == 1
    return verdict(f"{client}: memory, last fifth / second", f"{growth:.3f}", f"<= {GROWTH}", met)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--readings", type=int, default=20_000_000)
    options.add_argument("--turbines", type=int, default=1000)
    options.add_argument("--per-record", type=int, default=10, help="1 takes several times longer")
    given = options.parse_args()
    fleet = Fleet(given.turbines, given.readings // given.turbines)
    with rig() as bench:
        outcomes = [trial(bench, c, fleet, given.per_record) for c in given.client or CLIENTS]
    sys.exit(not all(outcomes))
