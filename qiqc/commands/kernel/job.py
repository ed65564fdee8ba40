"""What a kernel is to do. It is checked when the kernel is written, since a mistake found on Kaggle costs a run."""

import re
from pathlib import PurePosixPath, PureWindowsPath

from qiqc.core.config import Dotted
from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.data.inputs import SLUG as QUORA
from qiqc.data.vectors.sources import CHECKPOINT_PREFIX, COMPETITION, COMPETITION_NAMES, NO_VECTORS
from qiqc.models.kinds import kind_of, settings_from

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"  # one part of an address on Kaggle
CHECKPOINT = "encoder.checkpoint"  # the setting that serves every pretrained kind of model
ATTACH_OPTIONS = "--attach-dataset OWNER/SLUG or --attach-model OWNER/MODEL/FRAMEWORK/VARIATION/VERSION"


class Job(Record):
    """The script holds this as JSON. It names files, and the kernel finds where Kaggle has mounted them."""

    competition: str
    datasets: list[str] = []  # attached, each as OWNER/SLUG
    models: list[str] = []  # attached, each as OWNER/MODEL/FRAMEWORK/VARIATION/VERSION
    tables: list[tuple[str, str]] = []  # each an option, such as "--extra-train", and the name of its file
    vectors: list[str] = []  # the values of --vectors
    settings: Dotted = {}  # those that differ from the defaults

    def check(self) -> None:
        """Refuse whatever is sure to fail on Kaggle, or to break Quora's rules."""
        self._check_addresses()
        attached = [*self.datasets, *self.models]
        needs = self._outside_needs()
        if self.competition == QUORA and (needs or attached):
            raise QiqcError(
                f"{[*needs, *attached][0]} is outside the competition's rules: Quora allows no internet and no outside "
                f"data. Use a model that is not pretrained, with the vectors {COMPETITION_NAMES} or none. "
                "For another competition, give --competition."
            )
        if needs and not attached:
            raise QiqcError(
                f"{needs[0]} needs files that a kernel cannot download. If the competition allows them, "
                f"put them on Kaggle and add {ATTACH_OPTIONS}."
            )
        for option, name in self.tables:
            _check_file_name(option, name)
        for choice in self.vectors:
            _check_file_name("--vectors", choice.removeprefix(CHECKPOINT_PREFIX))

    def checkpoint_users(self) -> list[str]:
        """Whatever the settings name that cannot do without a pretrained checkpoint."""
        train = settings_from(self.settings).train
        if not train.models and CHECKPOINT in self.settings:
            return [f"{CHECKPOINT} = {self.settings[CHECKPOINT]}"]
        named = filter(None, [*train.models, train.teacher])
        return [f"The model {name}" for name in named if kind_of(name).reads == "pieces"]

    def _check_addresses(self) -> None:
        if not re.fullmatch(NAME, self.competition):
            raise QiqcError(f"--competition {self.competition}: give only the SLUG of kaggle.com/competitions/SLUG.")
        for dataset in self.datasets:
            if not re.fullmatch(f"{NAME}/{NAME}", dataset):
                raise QiqcError(f"--attach-dataset {dataset}: write OWNER/SLUG, as in kaggle.com/datasets/OWNER/SLUG.")
        for model in self.models:
            if not re.fullmatch(f"({NAME}/){{4}}[0-9]+", model):
                raise QiqcError(
                    f"--attach-model {model}: write OWNER/MODEL/FRAMEWORK/VARIATION/VERSION, "
                    "such as someone/minilm/transformers/default/1."
                )

    def _outside_needs(self) -> list[str]:
        """The chosen models and vectors that need more than the competition's own files."""
        at_hand = [NO_VECTORS, *COMPETITION] if self.competition == QUORA else [NO_VECTORS]
        vectors = [f"--vectors {choice}" for choice in self.vectors if choice not in at_hand]
        return self.checkpoint_users() + vectors


def _check_file_name(option: str, name: str) -> None:
    path = PurePosixPath(name)
    if not path.parts or PureWindowsPath(name).anchor or ".." in path.parts:
        raise QiqcError(
            f"{option} {name}: a kernel cannot read this machine's files. "
            "Give the name that the file has in the competition's data, or in an attachment."
        )
