"""Batch methods side by side, on any table."""
