from collections import Counter

from stream_monitor import Config, Monitor
from stream_monitor.kafka.health import HealthPicker
from tests.kafka.support import FAULT, PLANT, readings


def test_a_fast_replay_leaves_enough_for_a_chart():
    picked = HealthPicker().pick(Monitor(Config(**PLANT)).process(readings(0, 5000)), 0.0)
    counts = Counter(health.turbine_id for health in picked)
    assert len(counts) == 5
    assert all(100 < count < 500 for count in counts.values())


def test_a_changed_condition_is_told_at_once():
    monitor, picker, conditions = Monitor(Config(**PLANT)), HealthPicker(), []
    for number in range(FAULT + 50):
        result = monitor.process(readings(number, number + 1, ["T-1"]))
        conditions += [health.condition for health in picker.pick(result, 1.0)]
        assert conditions[-1] == result.health([0])[0].condition
    assert len(conditions) < 60
    assert list(dict.fromkeys(conditions)) == ["warming_up", "healthy", "incident"]


def test_a_large_fleet_is_all_shown_at_a_bounded_rate():
    names = [f"T-{number}" for number in range(2000)]
    monitor, picker, batch = Monitor(Config(**PLANT)), HealthPicker(), readings(0, 20, names)
    seconds = [picker.pick(monitor.process(batch[n * 2000 :][:2000]), n) for n in range(20)]
    assert len(seconds[0]) == 2000
    later = [health.turbine_id for second in seconds[1:] for health in second]
    assert set(later) == set(names)
    assert len(later) / 19 < 500
