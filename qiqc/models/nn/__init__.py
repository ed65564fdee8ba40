"""The networks. This is the only package that imports TensorFlow and Keras, and importing it starts them.

To read a network, open `rcnn`, `dcnn` or `encoder`. To write one, open `body`. `fit` trains and `score` scores.
"""

from qiqc.models.nn.startup import start_tensorflow

start_tensorflow()
