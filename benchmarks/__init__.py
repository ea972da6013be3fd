"""Speed and memory measurements; `python -m benchmarks.run --help` lists them."""
