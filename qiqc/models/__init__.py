"""The kinds of model. Only `nn` imports TensorFlow."""
