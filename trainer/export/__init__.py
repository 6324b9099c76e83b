"""The files of a fitted model: the ONNX graph with its summary, the parity check, and the training state."""
