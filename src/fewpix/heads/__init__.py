"""The fitted form and all that is learned on top of it: calibration, novelty detection and early exits."""
