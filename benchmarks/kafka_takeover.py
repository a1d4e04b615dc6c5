"""Kill workers that hold a large, warmed-up fleet while it sends, and time the recovery."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from kafka_rig import CLIENTS, Progress, Rig, parser, rig, verdict, wait_for

from stream_monitor.kafka.maintenance import inspect, warm_start
from stream_monitor.kafka.sending import send_readings
from stream_monitor.simulator import Fleet

HISTORY = 1100  # readings of each turbine: past the default warm-up
RATE = 10_000  # live readings a second


def trial(bench: Rig, client: str, batches, speed: float, seconds: float) -> bool:
    config, stop = bench.config("fleet", client), threading.Event()
    first, second = bench.start(config), bench.start(config)

    def held(worker) -> list[int]:
        return [[], *(event["partitions"] for event in worker.events("Judging"))][-1]

    wait_for(lambda: len(held(first)) == len(held(second)) > 0)
    with ThreadPoolExecutor(1) as pool, Progress(config) as progress:
        sending = pool.submit(send_readings, bench.config("fleet"), batches, speed, stop)
        try:
            time.sleep(seconds)
            first.signal(signal.SIGKILL)
            killed = time.monotonic()
            time.sleep(0.5)  # a commit that was under way has landed
            before = progress.committed()
            wait_for(lambda: all(progress.committed()[n] > before[n] for n in held(first)))
            takeover = time.monotonic() - killed
            wait_for(lambda: progress.lag() < 3 * RATE)
            peak = second.megabytes("VmHWM")

            second.signal(signal.SIGKILL)
            standings = inspect(bench.config("fleet").kafka)
            third = bench.start(config)
            wait_for(lambda: third.events("Judging"))
            wait_for(lambda: progress.lag() < 3 * RATE)
        finally:
            stop.set()
        sending.result()
    peak, restored = max(peak, third.megabytes("VmHWM")), third.events("Judging")[0]
    third.process.terminate()
    third.process.join()
    replayed = sum(each.committed - each.snapshot_offset for each in standings)
    stored = sum(each.snapshot_bytes for each in standings) / 1e6
    print(f"  the restore loaded {stored:.0f} MB and replayed {replayed:,} readings")
    restore, fleet = restored["restore_seconds"], f"{restored['turbines']:,} turbines"
    outcomes = [
        verdict(f"{client}: kill to judged again", f"{takeover:.1f} s", "<= 20 s", takeover <= 20),
        verdict(f"{client}: restore of {fleet}", f"{restore:.1f} s", "<= 10 s", restore <= 10),
        verdict(f"{client}: peak memory, {fleet}", f"{peak:.0f} MB", "<= 1500 MB", peak <= 1500),
    ]
    return all(outcomes)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--turbines", type=int, default=10_000)
    options.add_argument("--seconds", type=float, default=15, help="of readings before the kill")
    given = options.parse_args()
    fleet = Fleet(given.turbines, None, faults=(), stops=False)
    batches = fleet.batches(5 * given.turbines)
    speed = fleet.interval.total_seconds() * RATE / given.turbines
    with rig() as bench:
        history = (next(batches) for _ in range(HISTORY // 5))
        warm_start(bench.config("fleet"), history, replace=False)
        outcomes = [
            trial(bench, client, batches, speed, given.seconds)
            for client in given.client or CLIENTS
        ]
    sys.exit(not all(outcomes))
