"""Reading what users and benchmarks say about photos: classes, labels, descriptions and boxes."""

BOX_THRESHOLD = 0.2  # MegaDetector keeps boxes down to 0.005, and advises this for version 5
