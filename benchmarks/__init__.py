"""Speed and memory of stagewise against other boosting libraries: `python -m benchmarks -h`."""
