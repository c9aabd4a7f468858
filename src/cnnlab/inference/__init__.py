"""Using a trained model, on ONNX Runtime and NumPy."""
