"""Accuracy, speed and memory, each beside its baseline in one run. See docs/benchmarks.md."""
