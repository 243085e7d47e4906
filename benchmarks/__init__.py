"""Measurements of fewpix beside its peers. Run `python -m benchmarks --help` in the checkout."""
