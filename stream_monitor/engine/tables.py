"""Every array of the engine. A stage asks for one by using its name as a parameter.

State starts as zeros, which always means "nothing known yet".
"""

from enum import IntEnum

from stream_monitor.compiled import Table, record
from stream_monitor.detectors.base import WINDOW

RECENT = 512  # readings among which an exact repeat is recognised
REGIMES = 8
LAGS = (3.0, 12.0, 60.0)  # time constants, in readings, of the context's moving averages
CONDITIONS = 1 + len(LAGS)  # per input: its value, then those averages
HOP = 4  # readings that the trends take in at a time
RATES = (1.0, 1 / 3, 1 / 10, 1 / 32, 1 / 128)  # of the trends' moving averages, per hop
SCALES = len(RATES)
SPANS = tuple(HOP * (2 / rate - 1) for rate in RATES)  # readings that each one averages
LEVEL, GAP, JITTER, GAP_JITTER = range(4)  # the series followed per sensor; see trends.py
SERIES = 4
TREND_DETECTORS = ("trend", "neighbours", "rattle")
UNKNOWN = 2  # an upset that has taken the context somewhere new, which must be learned
SUMMARY = 32  # averages that stand for a stretch of residuals before the drift test
LEAST_PATIENCE = 8.0  # readings; two hops, so that no single one opens an incident
SCORE_AT_LIMIT = 4.0  # every limit is set at a rarity of one in 10**4


class Outcome(IntEnum):
    """What became of a reading."""

    JUDGED = 0
    WARMING_UP = 1
    STOPPED = 2
    NO_VALUES = 3
    REPEAT = 4


class Fault(IntEnum):
    """Why a value was not used. From FROZEN on, the instrument is to blame."""

    NONE = 0
    SETTLING = 1  # sound, but still coming back from an upset
    MISSING = 2
    SUSPECT = 3
    FROZEN = 4
    OUT_OF_RANGE = 5
    SENTINEL = 6
    DROPPED_OUT = 7


CLOCK = record(
    seen="i8",  # readings, less repeats
    usable="i8",  # those of a running turbine with a sensor value; blocks count these
    now="i8",  # the newest time that is believed
    horizon="i8",  # the newest time of all
    age="i8",  # microseconds watched, immune to stray dates
    interval="f8",  # the usual time between readings
    late="i4",  # readings in a row that were older than `now`
    idle="i4",  # readings in a row that only the context takes for a stop
    halted="?",  # a stop or gap has come since the last usable reading
)
BLOCK = record(
    start="i8",  # in usable readings
    stop="i8",
    stride="i4",  # one reading in this many is kept
    kept="i4",  # rows in the memory
    taught="i4",  # of which the baseline has learned this many
    untaught="i4",  # and had learned this many before the latest lesson
    fresh="i4",  # the first row of this block
    regimes="i4",  # regimes founded
    weight="f8",  # readings behind the inputs' statistics
    related="f8",  # rows behind `covariance`
    upset="?",  # the context has jumped to somewhere unknown
    restarting="i4",  # readings left in which a transient is put down to the last stop
)
INSTRUMENT = record(
    last="f8",
    low="f8",
    high="f8",
    step="f8",  # the smallest change seen
    count="i8",  # values in finished runs
    changes="i8",
    run="i4",  # times that `last` has come in a row
    longest_run="i4",
    absence="i4",
    longest_absence="i4",
    frozen="?",
    resting="?",  # this run is at a rating or a stop
    leapt="?",
)
INPUT = record(
    origin="f8",
    held="f8",
    lagged=("f8", len(LAGS)),
    low=("f4", CONDITIONS),
    high=("f4", CONDITIONS),
    mean="f8",
    spread="f4",
    per_spread="f4",
    swing="f4",  # how far the input usually is from its middle average
    stale="i4",  # readings since it was last sent
    seen="?",
)
BASELINE = record(
    level="f8",  # the recent residual
    allowance="f8",  # how much is excused while the sensor settles
    settling="f8",
    spread="f8",  # of a healthy residual; 0 until first fitted
    point_spread="f8",  # the same, widened by how little is known
    full_spread="f8",  # of the sensor itself
    resolution="f8",
    correlated="f8",  # readings that count as one independent one
    since="i8",  # when the first fit's block began
    barred="i8",  # usable readings before this one must not teach
    followed="f8",  # how far the baseline has moved from its anchor
    announced="f8",
    behind="?",  # it was barred while the context went somewhere new
    ready="?",
)
_BY_SCALE = ("f4", (SERIES, SCALES))
HOPS = record(
    count="i4",
    skipped="?",  # the last reading was far out
    stirring="?",  # some sensor has an alarm, or evidence towards one
)
PULSE = record(
    total="f4",
    jitter="f4",
    previous="f4",
    centre="f4",  # the latest hop's level
    reach="f4",  # a reading farther than this from it is a spike
    present="i4",
    excused="?",  # doubt about the context has taken a residual of this hop to 0
    fresh="?",  # `previous` is from the last reading
    leap="f4",  # a change larger than this, from one reading to the next, is a spike
    astray="?",
    latched="?",  # it has been well past a limit, and is not yet back inside
    scores=("f4", len(TREND_DETECTORS)),
    evidence="f4",
)
TREND = record(
    level=_BY_SCALE,
    per_limit=_BY_SCALE,
    per_reach=_BY_SCALE,  # an average this much nearer to 0 pulls the slower ones back
    squares=_BY_SCALE,  # summed over this block
    peak=_BY_SCALE,
    hops=("f4", SERIES),
    usual=("f4", 2),  # the healthy size of each jitter
    usual_hops=("f4", 2),
    previous_gap="f4",
    sizes=("f4", 2),  # summed over this block
    least_jitter="f4",
    per_anchor="f4",
    own="f4",  # how near each series is to its limit, as a share of it
    gap="f4",
    rattle="f4",
    loose="f4",
    tied="?",  # its neighbours are known
    crest="f4",  # the recent peak, in limits
)
HISTORY = record(
    variance=_BY_SCALE,
    peak=_BY_SCALE,
    hops=("f4", SERIES),
    waiting_squares=_BY_SCALE,
    waiting_peak=_BY_SCALE,
    waiting_hops=("f4", SERIES),
    waiting_sizes=("f4", 2),
    waiting_from="i8",
)
TAIL = record(median="f4", decile="f4", shoulder="f4", limit="f4")
TAIL_HISTORY = record(rows="f8", quantiles=("f8", 3))
ALARM = record(
    incident="i8",  # 1 + the serial of the reading that opened it; 0 for none
    opened="i8",
    onset="i8",
    deviation="f8",  # its size when the alarm was raised
    told="i8",  # the serial of the incident's latest event
    quiet="i4",
    strong="?",  # it has had flagged readings, so this sensor must not teach
    critical="?",
    pinned="?",  # confirmed, or past a fixed limit: never accepted without an operator
)
WATCH = record(
    pressure="f4",
    early="f4",  # share of the threshold from which evidence that lasts counts
    strain="f4",  # pressure from flagged readings alone
    heat="f4",  # pressure from critical scores alone
    patience="f4",  # the pressure that raises an alarm
    astray="i4",  # readings spent out in the harmless direction
    deviation="f8",  # from expected, averaged since the evidence began
    square="f8",  # the same for its square
    samples="i4",
    began="i8",  # when the evidence began
    lean="f4",  # a cumulative sum of the residual, in spreads, with its sign
    leaning="i8",  # when that left 0
)
STEP = record(
    reference=("f4", SUMMARY),
    noise="f4",
    since_age="i8",
    since="i8",  # 0 while no step is being watched
    line_age="i8",  # when the line through the deviation began
    line=("f8", (3, 3)),  # sums of the products of 1, time and its size
)

FLEET = {
    "clocks": Table(CLOCK),
    "fingerprints": Table("u8", (RECENT,)),
    "instruments": Table(INSTRUMENT, ("channel",)),
    "blocks": Table(BLOCK),
    "inputs": Table(INPUT, ("input",)),
    "centres": Table("f4", (REGIMES, "input")),
    "baselines": Table(BASELINE, ("sensor",)),
    "coefficients": Table("f8", ("sensor", "feature")),
    "penalties": Table("f8", ("sensor", "feature")),
    "effects": Table("f4", ("sensor", "input", 2)),
    "familiar": Table(record(low="f4", high="f4"), ("sensor", "input")),
    "calmness": Table("f4", (REGIMES, "sensor")),  # overall spread over that of the regime
    "regime_history": Table(record(weight="f4", variance="f4"), (REGIMES, "sensor")),
    "grams": Table("f8", ("sensor", "pair")),
    "covariance": Table("f4", ("sensor", "sensor")),
    "ties": Table("f4", ("sensor", "sensor")),
    "gap_spreads": Table("f4", ("sensor",)),
    "hops": Table(HOPS),
    "pulses": Table(PULSE, ("sensor",)),
    "trends": Table(TREND, ("sensor",)),
    "histories": Table(HISTORY, ("sensor",)),
    "tails": Table(TAIL, ("detector",)),
    "tail_histories": Table(TAIL_HISTORY, ("detector",)),
    "watches": Table(WATCH, ("sensor",)),
    "alarms": Table(ALARM, ("sensor",)),
    "fault_alarms": Table(ALARM, ("channel",)),
    "steps": Table(STEP, ("sensor",)),
    "kept_ordinal": Table("i8", (WINDOW,)),
    "kept_values": Table("f8", (WINDOW, "sensor")),
    "kept_conditions": Table("f4", (WINDOW, "condition")),
}
"""A row per turbine."""

SHEET = {
    "outcome": Table("u1"),
    "time": Table("i8"),
    "serial": Table("i8"),
    "ordinal": Table("i8"),  # among usable readings
    "upset": Table("u1"),  # 1 after a stop, a gap or a leap of the context; or UNKNOWN
    "blind": Table("?"),  # the context has not been sent for too long to teach anything
    "values": Table("f8", ("channel",)),
    "faults": Table("u1", ("channel",)),
    "conditions": Table("f4", ("condition",)),
    "doubts": Table("f4", ("input", 2)),  # how unknown its value and its past are, in spreads
    "regime": Table("u1"),
    "expected": Table("f8", ("sensor",)),
    "margin": Table("f4", ("sensor",)),
    "residuals": Table("f4", ("sensor",)),  # what is not excused, in the sensor's unit; or NaN
    "filled": Table("f4", ("sensor",)),  # the same, with gaps filled from the neighbours
    "standard": Table("f4", ("sensor",)),  # what the detectors see
    "evidence": Table("f4", ("sensor",)),  # a score; negative in the harmless direction
    "trend_scores": Table("f4", (len(TREND_DETECTORS),)),
    "detector_scores": Table("f4", ("voter",)),
    "score": Table("f4"),
    "flagged": Table("?"),
    "critical": Table("?"),
    "incident": Table(record(incident="i8", opened="i8", sensor_fault="?")),
}
"""A row per reading of a batch, grouped by turbine."""

LESSON = {
    "deviations": Table("f8", ("sensor",)),  # from expected, also where barred from teaching
    **{name: SHEET[name] for name in ("residuals", "filled", "standard", "evidence")},
    **{name: SHEET[name] for name in ("outcome", "faults", "trend_scores")},
}
"""A row per reading in the memory of the turbines whose blocks have ended."""
