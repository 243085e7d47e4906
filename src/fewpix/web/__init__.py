"""The HTTP API, and the page on which people teach a classifier and review its labels."""
