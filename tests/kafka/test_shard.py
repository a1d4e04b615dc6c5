import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_monitor import Config
from tests.kafka.support import PLANT, empty_shard, readings, records_of, verdict

RECORDS = records_of(readings(0, 600, ["T-1", "T-2"]))


def pieces(cuts):
    edges = sorted({0, *cuts, len(RECORDS.offsets)})
    return map(RECORDS.cut, edges, edges[1:])


@settings(max_examples=10)
@given(*[st.lists(st.integers(0, 1199), max_size=6)] * 2, st.integers(900, 1100))
def test_a_replay_puts_verdicts_where_they_fell_whatever_its_batches(live_cuts, replay_cuts, at):
    live, again, events = empty_shard(), empty_shard(), []
    for records in pieces([*live_cuts, at]):
        events += live.judge(records).incidents
        if live.position == at:
            opened = next(event for event in events if event.kind == "machine")
            assert "closed" in [
                e.status for e in live.apply(verdict(opened.incident_id, "new-normal"))
            ]
    verdicts = list(live.manifest.verdicts)
    for records in pieces(replay_cuts):
        again.replay(records, verdicts)
    np.testing.assert_equal(again.state().arrays, live.state().arrays)


def test_turbines_past_the_limit_are_rejected_and_a_replay_rejects_the_same():
    live, records = empty_shard(), records_of(readings(0, 3))
    judged = live.judge(records.cut(0, 4), room=2)
    assert [index for index, _ in judged.rejects] == [2, 3]
    assert "kafka.max_turbines" in judged.rejects[0][1]
    assert len(live.judge(records.cut(4, 15), room=100).rejects) == 7
    again = empty_shard()
    again.manifest.capacity = live.manifest.capacity
    again.replay(records, [])
    assert again.monitor.turbine_ids == live.monitor.turbine_ids == ["T-1", "T-2"]


def test_only_slow_detectors_are_judged_in_slices():
    fitted = Config(**PLANT | {"detection": {"detectors": ["isolation_forest"]}})
    assert empty_shard().slices(RECORDS) == [RECORDS]
    slices = empty_shard(fitted).slices(RECORDS)
    assert len(slices) > 10
    assert [offset for piece in slices for offset in piece.offsets] == RECORDS.offsets


def test_a_verdict_on_a_silence_that_has_closed_is_still_about_a_silence():
    shard = empty_shard()
    shard.judge(RECORDS.cut(0, 20))
    opened = [event for _ in range(4) for event in shard.silence.wait(3000, True, False)]
    shard.judge(RECORDS.cut(20, 40))
    assert [e.kind for e in shard.apply(verdict(opened[0].incident_id, "confirm"))] == ["silence"]


def test_a_verdict_on_the_whole_feed_is_answered_once_even_after_the_outage():
    first, second = empty_shard(), empty_shard()
    second.partition = second.partition._replace(number=1)
    given = verdict("*:100-f160", "confirm", note="Gateway down")
    (event,) = [event for shard in (first, second, first) for event in shard.apply(given)]
    assert (event.kind, event.status, event.feedback_id) == (
        "silence",
        "confirm",
        given.feedback_id,
    )
    assert event.summary.endswith("Gateway down")
