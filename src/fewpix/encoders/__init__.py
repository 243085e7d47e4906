"""Pixels or text to features: the models, the backends that run them, and the feature cache."""
