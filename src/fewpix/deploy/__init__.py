"""Running a classifier elsewhere: behind HTTP, as an ONNX file, or on Ray."""
