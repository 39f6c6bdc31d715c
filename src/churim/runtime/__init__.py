"""Model files to numbers, on ONNX Runtime."""
