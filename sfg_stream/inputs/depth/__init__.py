"""What tells a frame's depth: a depth picture, a right view, and the calibration that goes with them."""
