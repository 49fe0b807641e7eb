"""Measurements, each run as `python -m benchmarks.NAME` from the checkout."""

from tools.checkout import load_package

load_package()
