"""Taking models elsewhere: files, ONNX graphs and compiled code."""
