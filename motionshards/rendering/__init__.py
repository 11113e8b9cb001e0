"""Small rendered scenes whose depth and motion are known exactly, for the demo, tests and benchmarks."""
