"""What a network is, apart from its weights. Free of TensorFlow, so that any stage can hold one."""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field, SerializeAsAny

from qiqc.core.records import Record
from qiqc.core.settings import Count, Section, Size, Sizes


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


class EncoderSizes(Section):
    layers: Count
    heads: Count
    inner: Count
    positions: Count
    epsilon: float


class Architecture(Record):
    sizes: SerializeAsAny[Section]  # the kind of model says of which class
    dim: Count  # the length of a word's vector
    outputs: Count = Field(validation_alias=AliasChoices("outputs", "classes"))  # format 1 stored "classes"
    max_len: Count  # the most tokens that it reads of a text
