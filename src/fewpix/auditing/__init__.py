"""Audits: from a small checked sample to the real accuracy and counts. They need the rows, not the photos."""
