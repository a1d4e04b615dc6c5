"""Write the stored sample of today's state format: `python -m tests.kafka.make_sample`.

Once a format is released, its sample is never written again.
"""

from pathlib import Path

from stream_monitor.kafka.snapshot import VERSION, Applied, encode_manifest, encode_state
from tests.kafka.support import empty_shard, readings, records_of, verdict

if __name__ == "__main__":
    shard = empty_shard()
    judged = shard.judge(records_of(readings(0, 450, ["T-1", "T-2"])))
    snapshot, state = shard.snapshot()
    (chunk,) = encode_state(state, snapshot).values()
    shard.manifest.snapshot, shard.manifest.committed = snapshot, shard.position
    incident = next(event for event in judged.incidents if event.kind == "machine")
    shard.manifest.verdicts = [Applied(shard.position, verdict(incident.incident_id, "confirm"))]
    folder = Path(__file__).with_name("samples")
    (folder / f"v{VERSION}.manifest").write_bytes(encode_manifest(shard.manifest))
    (folder / f"v{VERSION}.chunk").write_bytes(chunk)
