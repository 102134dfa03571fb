"""What other programs use to reach a running graph. None of it loads OpenCV or Numba."""
