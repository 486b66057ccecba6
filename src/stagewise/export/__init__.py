"""A fitted model as an ONNX graph. Importing any module of this folder imports onnx."""
