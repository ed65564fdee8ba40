"""Which files a command works on."""

from dataclasses import dataclass
from pathlib import Path

from qiqc.core.errors import QiqcError
from qiqc.core.machine import in_kaggle_kernel

SLUG = "quora-insincere-questions-classification"
KAGGLE_MOUNTS = (
    f"/kaggle/input/competitions/{SLUG}",
    f"/kaggle/input/{SLUG}",
    f"../input/competitions/{SLUG}",
    f"../input/{SLUG}",
    "../input",
)
TABLES = ("train", "valid", "extra_train", "test", "unlabelled")  # in the order of the prepared rows


@dataclass(frozen=True)
class Inputs:
    """What the user named. `tables` fills in the rest."""

    data: Path | None = None
    train: Path | None = None
    valid: Path | None = None
    extra_train: Path | None = None
    test: Path | None = None
    unlabelled: Path | None = None
    vectors: tuple[str, ...] = ()

    @property
    def folder(self) -> Path | None:
        """The data folder. Someone's own --train is never paired with whatever lies in input/."""
        return self.data or (None if self.train else default_folder(in_kaggle_kernel()))

    def tables(self) -> dict[str, Path]:
        folder = self.folder
        tables = {name: path for name in TABLES if (path := getattr(self, name))}
        if folder and not folder.is_dir():
            raise QiqcError(
                f"{folder} is not a folder. Name one that holds train.csv with --data, or a table with "
                "--train. To try qiqc without data, use `qiqc run --demo`."
            )
        for name in "train", "test", "sample_submission":
            path = folder and table_in(folder, name)
            if path and name not in tables and not (name == "sample_submission" and self.test):
                tables[name] = path
        if "train" not in tables:
            raise QiqcError(f"{folder} holds no train.csv. Put one there, or name the table with --train.")
        for path in tables.values():
            if not path.is_file():
                raise QiqcError(f"{path} is not a file. Check the path.")
        return tables


def table_in(folder: Path, name: str) -> Path | None:
    candidates = (folder / f"{name}.csv{packing}" for packing in ("", ".zip", ".gz"))
    return next((path for path in candidates if path.is_file()), None)


def default_folder(on_kaggle: bool) -> Path:
    mounts = map(Path, KAGGLE_MOUNTS if on_kaggle else ())
    return next((mount for mount in mounts if table_in(mount, "train")), Path("input"))
