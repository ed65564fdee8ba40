"""What a network is, apart from its weights. Free of TensorFlow, so that any stage can hold one."""

from qiqc.core.config import Count, DcnnSettings, RcnnSettings, Section


class EncoderSizes(Section):
    layers: Count
    heads: Count
    inner: Count
    positions: Count
    epsilon: float


class Architecture(Section):
    model: str
    sizes: RcnnSettings | DcnnSettings | EncoderSizes
    dim: Count  # of a word's vector
    classes: Count
    max_len: Count
