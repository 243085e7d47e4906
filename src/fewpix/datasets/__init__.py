"""Reading what users and benchmarks say about photos: classes, labels, descriptions and boxes."""
