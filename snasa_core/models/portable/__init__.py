"""Scoring on a CPU without PyTorch: ONNX Runtime runs graphs that are exported from `neural`."""
