"""Online detectors."""
