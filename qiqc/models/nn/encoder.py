"""A BERT-family encoder (Devlin, Chang, Lee and Toutanova, NAACL 2019).

Each word piece's vector is added to its position's, normalised, and passed through Transformer blocks. A text's last
states are then pooled into its features. MPNet (Song et al., NeurIPS 2020) also biases attention by distance.
ModernBERT (Warner et al., 2024) has blocks of its own, and no position vectors.
"""

import itertools

import keras
import tensorflow as tf

from qiqc.models.architecture import EncoderSizes
from qiqc.models.encoder_positions import BUCKETS, FARTHEST, distance_buckets
from qiqc.models.nn.batches import NO_TEXT, Batch
from qiqc.models.nn.body import Body, NamedWeights
from qiqc.models.nn.encoder_blocks import (
    MASKED,
    Block,
    Context,
    ModernBlock,
    Transform,
    TransformerBlock,
    key_offsets,
    unchanged,
)
from qiqc.models.nn.layers import LayerNorm


class Encoder(Body):
    built_by_init = True
    packed = True
    # A token's states take far more memory here than in the other networks, and scoring is fastest while
    # they stay in the processor's cache.
    training_slots = 4096
    scoring_slots = 2048

    def __init__(self, sizes: EncoderSizes, dim: int, precision: str) -> None:
        super().__init__(width=dim)
        self.sizes = sizes
        self.positions = None if sizes.rotary else self.add_weight((sizes.positions, dim), "zeros")
        self.relative_bias = self.add_weight((BUCKETS, sizes.heads), "zeros") if sizes.relative_bias else None
        self.norm = LayerNorm(dim, sizes.epsilon, use_bias=not sizes.rotary)
        self.blocks: list[Block] = [
            ModernBlock(sizes, dim, precision, number) if sizes.rotary else TransformerBlock(sizes, dim, precision)
            for number in range(sizes.layers)
        ]

    def summarise(self, tables: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        return self._pool(self._states(tables[0], batch, unchanged), batch, texts)

    def summarise_in_training(
        self, tables: list[tf.Tensor], batch: Batch, texts: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        dropout = _dropout(self.sizes.dropout, seed) if self.sizes.dropout else unchanged
        return self._pool(self._states(tables[0], batch, dropout), batch, texts)

    def _states(self, vectors: tf.Tensor, batch: Batch, dropout: Transform) -> tf.Tensor:
        """The last state of each slot, [lanes * steps, dim]."""
        x = tf.gather(vectors, tf.reshape(batch.tokens, [-1]))
        if self.positions is not None:
            x += tf.gather(self.positions, tf.reshape(batch.position, [-1]))
        x = dropout(self.norm(x))
        context = Context(self._attention_mask(batch), batch.position, dropout)
        for block in self.blocks:
            x = block.transform(x, context)
        return x

    def _attention_mask(self, batch: Batch) -> tf.Tensor:
        # A token attends only to its own text, whatever else shares the lane.
        same_text = batch.text[:, None, :, None] == batch.text[:, None, None, :]
        mask = tf.where(same_text, 0.0, MASKED)  # [lanes, 1, steps, steps]
        if self.relative_bias is None:
            return mask
        offsets = tf.clip_by_value(key_offsets(tf.shape(batch.text)[1]), -FARTHEST, FARTHEST)
        buckets = tf.gather(distance_buckets(), offsets + FARTHEST)  # [steps, steps]
        return mask + tf.transpose(tf.gather(self.relative_bias, buckets), [2, 0, 1])

    def _pool(self, states: tf.Tensor, batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        text = tf.reshape(batch.text, [-1])
        if self.sizes.pooling == "cls":
            text = tf.where(tf.reshape(batch.position, [-1]) == 0, text, NO_TEXT)
        reduce = tf.math.unsorted_segment_max if self.sizes.pooling == "max" else tf.math.unsorted_segment_mean
        summaries = reduce(states, text, texts)
        return tf.math.l2_normalize(summaries, axis=1) if self.sizes.normalise else summaries

    def named_weights(self) -> NamedWeights:
        weights = {}
        if self.positions is not None:
            weights["encoder/positions"] = self.positions
        if self.relative_bias is not None:
            weights["encoder/relative_bias"] = self.relative_bias
        weights |= self.norm.named_weights("encoder/norm")
        for number, block in enumerate(self.blocks):
            weights |= block.named_weights(f"encoder/block{number}")
        return weights

    def initializer(self, name: str, shape: tuple[int, ...], seed: int) -> keras.Initializer | None:
        """Nothing is drawn, since every weight comes from a checkpoint."""
        return None


def _dropout(rate: float, seed: tf.Tensor) -> Transform:
    """Dropout whose masks follow from the int32 scalar `seed`. Each use of it has another mask."""
    uses = itertools.count()
    return lambda x: tf.nn.experimental.stateless_dropout(x, rate, tf.stack([seed, next(uses)]))
