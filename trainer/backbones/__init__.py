"""The filter bank and the networks, as ONNX graphs from an image to a grid of cell features."""
