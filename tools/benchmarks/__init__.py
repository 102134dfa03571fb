"""The measurements that tools/benchmark.py runs."""
