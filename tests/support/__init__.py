"""Real servers, processes and browsers for the tests and the benchmarks."""
