"""Detectors: from a view to its contours."""
