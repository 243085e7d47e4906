"""The checks on any method's answers: how sure they are, how accurate, and which photos are of no class."""
