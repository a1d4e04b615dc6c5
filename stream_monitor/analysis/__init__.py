"""Questions asked of history: backtests, method comparisons, thresholds and their reports."""
