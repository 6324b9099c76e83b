"""The fitted model as one ONNX file."""
