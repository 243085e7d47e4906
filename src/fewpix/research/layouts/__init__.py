"""The folder and file layouts of the public benchmarks."""
