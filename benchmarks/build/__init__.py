"""The benchmarks' data folder, from the authors' downloads. Run `python -m benchmarks.build --help` in the checkout."""
