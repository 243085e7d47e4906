"""Work that is built on classifiers and encoders: descriptions, synthetic examples, benchmarks, export, clusters."""
