"""The published methods, one to a file. Each opens with its paper, its equation and our departures from it."""
