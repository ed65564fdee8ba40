"""Find a competition's tables by the names that Kaggle gives them."""

import re
from dataclasses import dataclass
from pathlib import Path

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.data.competition.cells import same_name
from qiqc.data.tables.read import open_table

PACKINGS = ("", ".zip", ".gz", ".bz2", ".xz", ".gzip", ".7z")  # in order of preference
UNREADABLE_PACKING = ".7z"
FORMATS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx")

# A file has a role if its name holds one of these words, or pairs of words.
ROLE_WORDS = {
    "train": [{"train"}, {"training"}, {"traindata"}, {"trainset"}, {"labeledtraindata"}],
    "test": [{"test"}, {"testing"}, {"testdata"}, {"testset"}],
    "sample_submission": [
        {"samplesubmission"},
        {"sample", "submission"},
        {"sample", "submissions"},
        {"sample", "sub"},
        {"sample", "solution"},
        {"example", "submission"},
        {"submission", "format"},
        {"submission", "template"},
    ],
}
# These add nothing to a name: labeledTrainData is the training table.
FILLER_WORDS = {"data", "dataset", "set", "file", "labeled", "labelled"}
# These make it another table: test_labels holds the answers, and extra_train is not the training table.
OTHER_TABLE_WORDS = {
    *("label", "labels", "target", "targets", "solution", "solutions", "answers", "y", "ids"),
    *("prediction", "predictions", "preds", "probabilities", "results", "submission"),
    *("extra", "unlabeled", "unlabelled"),
}
REMEDIES = {
    "train": "Name one with --train.",
    "test": "Move the others out of the folder, or name one with --test.",
    "sample_submission": "Move the others out of the folder.",
}


@dataclass(frozen=True)
class _Candidate:
    path: Path
    unpacked_name: str  # "train.csv" for train.csv.zip
    packing: str
    other_words: frozenset[str]  # the words of its name, but for those that give it its role


def find_table(folder: Path, role: str) -> Path | None:
    """The folder's file for a role, which is "train", "test" or "sample_submission"."""
    candidates = _plainest(_candidates(folder, role), role)
    if not candidates:
        return _folder_of_classes(folder) if role == "train" else None
    if len(candidates) > 1 and role != "sample_submission":
        candidates = _with_a_twin(candidates, folder, role) or candidates
    if len({candidate.other_words for candidate in candidates}) > 1 and role != "sample_submission":
        candidates = _with_the_samples_first_column(candidates, folder) or candidates

    # An archive often lies beside what was unpacked from it.
    best = min(candidates, key=lambda candidate: PACKINGS.index(candidate.packing))
    same_table = (best.unpacked_name, Path(best.unpacked_name).stem)
    if any(candidate.unpacked_name not in same_table for candidate in candidates):
        names = " and ".join(candidate.path.name for candidate in candidates)
        raise QiqcError(f"{folder}: {names} could each be the {role.replace('_', ' ')} table. {REMEDIES[role]}")
    if best.packing == UNREADABLE_PACKING:
        raise QiqcError(f"{best.path} is a 7-Zip archive, which is not read. Unpack it into the same folder.")
    return best.path


def holds_training_table(folder: Path) -> bool:
    return folder.is_dir() and bool(_candidates(folder, "train"))


def _candidates(folder: Path, role: str) -> list[_Candidate]:
    found = []
    for path in sorted(folder.iterdir()):
        packing = path.suffix.lower() if path.suffix.lower() in PACKINGS else ""
        unpacked = Path(path.stem if packing else path.name)
        has_format = unpacked.suffix.lower() in FORMATS
        is_bare_archive = bool(packing) and not unpacked.suffix
        if path.name.startswith((".", "~$")) or not (has_format or is_bare_archive) or not path.is_file():
            continue
        words = _words(unpacked.stem)
        role_words = next((wanted for wanted in ROLE_WORDS[role] if wanted <= words), None)
        if role_words and not (words - role_words) & OTHER_TABLE_WORDS:
            found.append(_Candidate(path, unpacked.name.lower(), packing, frozenset(words - role_words)))
    return found


def _words(name: str) -> set[str]:
    """`labeledTrainData` and `labeled_train_data` have the same words."""
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)}


def _plainest(candidates: list[_Candidate], role: str) -> list[_Candidate]:
    """train.csv wins over train.json, which wins over train_data.csv, which wins over train_essays.csv."""

    def rank(candidate: _Candidate) -> int:
        if candidate.unpacked_name == f"{role}.csv":
            return 0
        if not candidate.other_words:
            return 1
        return 2 if candidate.other_words <= FILLER_WORDS else 3

    best = min(map(rank, candidates), default=0)
    return [candidate for candidate in candidates if rank(candidate) == best]


def _with_a_twin(candidates: list[_Candidate], folder: Path, role: str) -> list[_Candidate]:
    """Beside test_essays.csv, the training table is train_essays.csv and not train_prompts.csv."""
    other_role = "test" if role == "train" else "train"
    twins = {twin.other_words for twin in _candidates(folder, other_role)}
    return [candidate for candidate in candidates if candidate.other_words in twins]


def _with_the_samples_first_column(candidates: list[_Candidate], folder: Path) -> list[_Candidate]:
    """Of prompts_train.csv and summaries_train.csv, the table to learn from has the ids that the sample lists."""
    sample = find_table(folder, "sample_submission")
    if sample is None or any(candidate.packing == UNREADABLE_PACKING for candidate in candidates):
        return []
    settings = DataSettings(header=True)
    id_column = open_table(sample, settings).names[0]
    return [candidate for candidate in candidates if same_name(open_table(candidate.path, settings).names, id_column)]


def _folder_of_classes(folder: Path) -> Path | None:
    for path in sorted(folder.iterdir()):
        if path.name.lower() == "train" and path.is_dir() and any(inner.is_dir() for inner in path.iterdir()):
            return path
    return None
