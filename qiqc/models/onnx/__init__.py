"""The networks stated again in ONNX, from their saved arrays, so that a trained model scores without TensorFlow.

A converter cannot do this. It would need TensorFlow to open an export, and it would keep the packed lanes that only
XLA runs quickly. `tests/support/oracles.py` holds these graphs and those of `qiqc.models.nn` to the same numbers.
"""
