"""Choosing the threshold, by running the engine with each candidate."""
