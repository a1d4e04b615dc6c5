"""The engine over files, with everything that it would have published written to a folder."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stream_monitor.analysis.logbook import Logbook
from stream_monitor.analysis.output import REPORT, SCORES, SUMMARY, staged, write_json
from stream_monitor.analysis.recorder import Findings, Recorder
from stream_monitor.analysis.traces import Traces
from stream_monitor.engine import Monitor, Result
from stream_monitor.logs import Chunk, Log

MESSAGES = ("alerts.jsonl", "incidents.jsonl", "rejected.jsonl")
SCORE_COLUMNS = pa.schema(
    {
        "turbine_id": pa.dictionary(pa.int32(), pa.string()),
        "timestamp": pa.timestamp("us", "UTC"),
        "score": pa.float32(),
        "flagged": pa.bool_(),
    }
)


def backtest(
    log: Log,
    out: Path,
    *,
    logbook: Logbook | None = None,
    report: bool = True,
    chunks: Iterable[Chunk] | None = None,
) -> Findings:
    """Judge a log and write the results to `out`. If it fails, `out` stays as it was.

    `chunks` replaces `log.chunks()`, to show progress.
    """
    traces = Traces(len(log.config.sensors)) if report else None
    recorder = Recorder(log, logbook, traces)
    with staged(out, [SCORES, *MESSAGES, REPORT, SUMMARY], log.paths) as folder:
        _judge(Monitor(log.config), chunks or log.chunks(), folder, recorder)
        findings = recorder.findings()
        write_json(folder / SUMMARY, findings.summary)
        if traces:
            from stream_monitor.analysis.report import backtest_report

            (folder / REPORT).write_text(backtest_report(findings, traces), encoding="utf-8")
    return findings


def _judge(monitor: Monitor, chunks: Iterable[Chunk], folder: Path, recorder: Recorder) -> None:
    lines = msgspec.json.Encoder().encode_lines
    with ExitStack() as files:
        alerts, incidents, rejected = (
            files.enter_context((folder / name).open("wb")) for name in MESSAGES
        )
        scores = files.enter_context(
            pq.ParquetWriter(
                folder / SCORES,
                SCORE_COLUMNS,
                compression="none",  # scores barely compress, and the rest is encoded tightly
                use_dictionary=["turbine_id"],
                column_encoding={"timestamp": "DELTA_BINARY_PACKED"},
                write_statistics=False,
                store_schema=False,  # so that ids are read back as plain text
            )
        )
        for chunk in chunks:
            rejected.write(lines(chunk.rejected))
            if len(chunk.batch):
                result = monitor.process(chunk.batch)
                scores.write_batch(_score_rows(result))
                alerts.writelines(result.alert_lines())
                incidents.write(lines(result.incidents))
                recorder.add(result, chunk.labels)


def _score_rows(result: Result) -> pa.RecordBatch:
    batch = result.batch
    names = pa.array(batch.turbine_ids, pa.string())
    columns = [
        pa.DictionaryArray.from_arrays(batch.turbine.astype(np.int32), names, safe=False),
        pa.array(batch.time).view(SCORE_COLUMNS.field("timestamp").type),
        pa.array(result.score, from_pandas=True),  # NaN becomes null
        pa.array(result.flagged),
    ]
    return pa.record_batch(columns, schema=SCORE_COLUMNS)
