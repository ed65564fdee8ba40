"""What the rest of qiqc needs to know about a kind of model. `qiqc.models.kinds` has the table of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from qiqc.core.records import Json
from qiqc.core.settings import Section, TrainSettings
from qiqc.data.text import TextRules
from qiqc.models.architecture import Architecture
from qiqc.models.plan import Workload
from qiqc.models.training import TUNED_VECTORS, Arrays, Fitted, Texts, TrainingData, TrainingJob
from qiqc.models.vector_mix import VECTOR_MIX, mixed

if TYPE_CHECKING:
    from qiqc.models.onnx.body import OnnxBody

# "words" are a corpus alone, "vectors" come with a vector for each word, and "pieces" are a checkpoint's own tokens.
Reads = Literal["words", "vectors", "pieces"]


@dataclass(frozen=True)
class Situation:
    """What a kind may base its defaults on."""

    train: TrainSettings
    rules: TextRules
    workload: Workload
    outputs: int
    max_len: int
    checkpoint: Architecture | None  # for a kind that reads pieces
    texts: int = 0  # in all the tables, with a label or without


@dataclass(frozen=True)
class Design:
    """Everything about a member that is decided before it is trained."""

    settings: Json  # the values that shape it, by dotted name; they go into its cache key and into the report
    plan: Any = None  # whatever the kind's own `fit` needs
    architecture: Architecture | None = None  # stored with the weights
    vector_mix: tuple[float, ...] = ()  # the weight of each vector file, if it has a mix of its own
    pretraining: "Design | None" = None  # of a step without labels that gives it its first weights


@dataclass(frozen=True)
class Member:
    """One trained model of an ensemble."""

    model: str  # the name of its kind, or of a variant
    architecture: Architecture | None
    arrays: Arrays


# Takes the same texts once for each member, as that member reads them, and gives the members' mean logits.
type Score = Callable[[Iterable[Texts]], np.ndarray]


def with_own_vectors(member: Member, texts: Texts) -> Texts:
    """The texts with the member's own vectors, if it tuned them or has its own mix."""
    if VECTOR_MIX in member.arrays:
        assert member.architecture and texts.vectors is not None
        return Texts(texts.corpus, mixed(texts.vectors, member.arrays[VECTOR_MIX], member.architecture.dim))
    return Texts(texts.corpus, member.arrays.get(TUNED_VECTORS, texts.vectors))


@dataclass(frozen=True)
class Kind:
    """One kind of model.

    Attributes:
        name: As `--model` takes it. It also names the kind's section of the settings.
        reads: The form in which it gets its texts. Pieces are those of `encoder.checkpoint`, which is downloaded.
        settings: The class of that section.
        design: Turns that section and the situation into a design.
        fit: Trains one member.
        load: Makes members ready to score. Its second argument is the precision of their large products.
        sizes: The class of `Architecture.sizes`, if its members have an architecture.
        iterative: Whether it trains in steps from a seed. Only then can it have several seeds, teach or be taught,
            and be hurried by a time budget.
        sentence_rows: For a kind that is a pretrained encoder, the most rows whose sentence vectors it is given.
        head_only: Whether its members store only an output layer. The checkpoint's weights are then the rest.
        read: Turns the texts that the kind `reads` into those that one member is scored on.
        pretrain: Trains a design's `pretraining`, and gives the weights that its members start from.
        word_wins: Counts, for each token, the features that the token decides. The report's key phrases use it.
        onnx: Imports and returns its network as ONNX states it. A trained model then scores with that, on ONNX
            Runtime, in place of `load`.
    """

    name: str
    reads: Reads
    settings: type[Section]
    design: Callable[[Any, Situation], Design]
    fit: Callable[[Design, TrainingData, TrainingJob], Fitted]
    load: Callable[[Sequence[Member], str], Score]
    sizes: type[Section] = Section
    iterative: bool = False
    sentence_rows: float = 0
    head_only: bool = False
    read: Callable[[Member, Texts], Texts] = with_own_vectors
    pretrain: Callable[[Design, TrainingData, TrainingJob], Fitted] | None = None
    word_wins: Callable[[Member, Texts], np.ndarray] | None = None
    onnx: "Callable[[], type[OnnxBody]] | None" = None

    @property
    def is_encoder(self) -> bool:
        """Whether each of its members holds a whole pretrained encoder."""
        return self.sentence_rows > 0

    def architecture(self, stored: Json | None) -> Architecture | None:
        """Read an architecture back from its JSON."""
        if stored is None:
            return None
        return Architecture.model_validate(stored | {"sizes": self.sizes.model_validate(stored["sizes"])})
