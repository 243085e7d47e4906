"""The papers' pipelines and protocols: bench, bongard, describe and synth."""
