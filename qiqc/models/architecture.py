"""What a network is, apart from its weights. Free of TensorFlow, so that any stage can hold one."""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field, SerializeAsAny

from qiqc.core.records import Record
from qiqc.core.settings import Count, Positive, Rate, Section, Size, Sizes


class RcnnSizes(Section):
    cell: Literal["lstm", "gru", "plain"] = "lstm"
    context: Size = 100
    latent: Size = 200
    own_word: bool = True


class DcnnSizes(Section):
    towers: Annotated[tuple[Sizes, ...], Field(min_length=1)] = ((1,), (3,), (2, 2))
    channels: Sizes = (320, 64)
    convolution: Literal["full", "rowwise"] = "full"
    fold: Literal["last", "all"] = "last"
    k_top: Size = 1


Pooling = Literal["mean", "cls", "max"]


class Rotary(Section):
    """How one of ModernBERT's blocks sees positions."""

    base: Positive  # of the wavelengths, which its config calls theta
    reach: Count | None = None  # the farthest that a piece attends to either side; None for the whole text


class EncoderSizes(Section):
    """The defaults are what exports and runs mean that were stored before these fields existed."""

    layers: Count
    heads: Count
    inner: Count
    positions: Count
    epsilon: float
    relative_bias: bool = False  # MPNet's: attention scores get a learned term for the distance between pieces
    rotary: tuple[Rotary, ...] = ()  # one for each block if they are ModernBERT's, and none if they are BERT's
    pooling: Pooling = "mean"
    normalise: bool = False  # whether a text's summary is scaled to length 1
    dropout: Rate = 0.0  # of the hidden states, in training


class Architecture(Record):
    sizes: SerializeAsAny[Section]  # the kind of model says of which class
    dim: Count  # the length of a word's vector
    outputs: Count = Field(validation_alias=AliasChoices("outputs", "classes"))  # format 1 stored "classes"
    max_len: Count  # the most tokens that it reads of a text
