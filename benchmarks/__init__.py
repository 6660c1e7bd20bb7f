"""Speed and memory, beside every other way to get this posterior: `python -m benchmarks`."""
