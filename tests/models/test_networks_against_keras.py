"""What is written by hand computes what Keras does. The recurrences are held to it in test_network_devices.py."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from qiqc.models.architecture import EncoderSizes
from qiqc.models.nn import dcnn, encoder, layers, optimisers
from qiqc.models.nn.losses import LOSSES
from qiqc.models.nn.ragged import Sentences


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def test_adam():
    ours = optimisers.Adam(tf.Variable(normal(4, 3)))
    weight = keras.Variable(normal(4, 3))
    theirs = keras.optimizers.Adam(beta_1=0.9, beta_2=0.99)
    for step in range(1, 21):
        gradient = tf.constant(normal(4, 3, seed=step) * np.float32([1, 1e-3, 1e-6]))
        ours.apply(gradient, tf.constant(0.1 / step), tf.constant(float(step)))
        theirs.learning_rate = 0.1 / step
        theirs.epsilon = 1e-6 * (1 - 0.99**step) ** 0.5  # Keras adds its epsilon before the bias correction
        theirs.apply([gradient], [weight])
    np.testing.assert_allclose(ours.weight.numpy(), weight.numpy(), atol=1e-5)


def test_adagrad_on_vectors_of_one_number():
    ours = optimisers.RowwiseAdagrad(normal(5, 1))
    vectors = keras.Variable(normal(5, 1))
    theirs = keras.optimizers.Adagrad(0.05, initial_accumulator_value=1e-3, epsilon=0)
    for seed, words in enumerate([[0, 2], [2, 3], [0, 2, 3]]):
        gradient = np.zeros((5, 1), np.float32)
        gradient[words] = normal(len(words), 1, seed=seed)
        ours.apply(np.array(words), gradient[words], rate_factor=0.5)
        theirs.apply([tf.constant(gradient)], [vectors])
    np.testing.assert_allclose(ours.vectors, vectors.numpy(), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "keras_loss"),
    [
        ("softmax", lambda targets, logits: keras.losses.categorical_crossentropy(targets, logits, from_logits=True)),
        ("sigmoid", lambda targets, logits: 3 * keras.losses.binary_crossentropy(targets, logits, from_logits=True)),
        ("squared", lambda targets, logits: 3 * keras.losses.mean_squared_error(targets, logits)),
    ],
)
def test_losses_which_keras_averages_over_the_outputs_and_we_sum(name, keras_loss):
    targets = tf.constant([[0, 1, 0], [0.2, 0.3, 0.5]])
    logits = tf.constant(50 * normal(2, 3))
    np.testing.assert_allclose(LOSSES[name](targets, logits), keras_loss(targets, logits), rtol=1e-5, atol=1e-6)


def test_the_wide_convolution():
    x = normal(9, 4)
    filters = normal(3, 4, 6, seed=1)
    sentences = Sentences(tf.constant(x), tf.constant([2, 7], tf.int64))
    ours = dcnn.wide_convolution(sentences, tf.constant(filters), tf.ones(2, tf.int64), "float32")
    # Conv1D computes a cross-correlation, so its filters are ours reversed.
    conv = keras.layers.Conv1D(6, 3, use_bias=False)
    conv.build((None, None, 4))
    conv.set_weights([filters[::-1]])
    expected = [conv(keras.layers.ZeroPadding1D(2)(text[None]))[0] for text in np.split(x, [2])]
    np.testing.assert_allclose(ours.values, np.vstack(expected), atol=1e-5)


def test_layer_normalisation():
    x = 3 + normal(5, 8)
    ours = encoder.LayerNorm(8, epsilon=0.01)
    theirs = keras.layers.LayerNormalization(epsilon=0.01)
    theirs.build(x.shape)
    for layer in ours, theirs:
        layer.set_weights([normal(8, seed=1), normal(8, seed=2)])
    np.testing.assert_allclose(ours(x), theirs(x), atol=1e-5)


def test_self_attention():
    x = normal(2, 5, 8)
    text = np.array([[0, 0, 1, 1, 1], [2, 2, 2, 2, 3]])
    same_text = text[:, :, None] == text[:, None, :]
    theirs = keras.layers.MultiHeadAttention(num_heads=2, key_dim=4)
    theirs.build(x.shape, x.shape)
    theirs.set_weights([0.5 * normal(*weight.shape, seed=seed) for seed, weight in enumerate(theirs.weights)])
    block = encoder.TransformerBlock(EncoderSizes(layers=1, heads=2, inner=4, positions=5, epsilon=1), 8, "float32")
    ours_and_theirs = [
        (block.query, theirs.query_dense),
        (block.key, theirs.key_dense),
        (block.value, theirs.value_dense),
        (block.attended, theirs.output_dense),
    ]
    for our_layer, their_layer in ours_and_theirs:
        kernel, bias = their_layer.get_weights()
        our_layer.set_weights([kernel.reshape(8, 8), bias.ravel()])
    mask = tf.where(same_text[:, None], 0.0, encoder.MASKED)
    found = block.self_attention(tf.constant(x.reshape(10, 8)), mask)
    np.testing.assert_allclose(found, theirs(x, x, attention_mask=same_text).numpy().reshape(10, 8), atol=1e-4)


def test_the_bfloat16_dense_layer_rounds_only_its_product():
    x = normal(5, 8)
    outputs = {}
    for precision in "float32", "bfloat16":
        layer = layers.dense(8, 3, precision)
        layer.set_weights([normal(8, 3, seed=1), np.float32([1000.1, 0, -1000.1])])
        outputs[precision] = layer(x).numpy()
    assert 0 < np.abs(outputs["bfloat16"] - outputs["float32"]).max() < 0.05
