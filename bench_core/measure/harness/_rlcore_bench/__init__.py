"""What runs inside a worker.

This folder is copied beside each tree and loaded by the measured project's interpreter. So it imports nothing
else of `bench_core`, needs only the standard library and its harness, and keeps to Python 3.8.
"""
