import pytest


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a small file cross every boundary that a huge one does."""
    for module in ("delimited", "formats"):
        monkeypatch.setattr(f"stream_monitor.logs.{module}.BLOCK", 1200)
    monkeypatch.setattr("stream_monitor.logs.source.SAMPLE_ROWS", 40)
    monkeypatch.setattr("stream_monitor.logs.sorting.RUN_BYTES", 3000)
    monkeypatch.setattr("stream_monitor.logs.sorting.BLOCK_BYTES", 1000)
    monkeypatch.setattr("stream_monitor.logs.rows._PIVOT_CELLS", 20)
