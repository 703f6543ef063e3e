"""Exports a kgner checkpoint to ONNX or to the Hugging Face Hub."""
