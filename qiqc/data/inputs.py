"""Which files a command works on."""

from dataclasses import dataclass
from pathlib import Path

from qiqc.core.errors import QiqcError
from qiqc.core.machine import in_kaggle_kernel
from qiqc.data.competition.files import find_table, holds_training_table
from qiqc.data.roles import SAMPLE, TABLES, numbered

SLUG = "quora-insincere-questions-classification"
KAGGLE_MOUNTS = (
    "/kaggle/input/competitions/{slug}",
    "/kaggle/input/{slug}",
    "../input/competitions/{slug}",
    "../input/{slug}",
    "../input",
)


@dataclass(frozen=True)
class Inputs:
    """What the user named. `tables` fills in the rest."""

    data: Path | None = None
    train: Path | None = None
    valid: Path | None = None
    extra_train: Path | None = None
    further_train: tuple[Path, ...] = ()  # each --extra-train after the first
    test: Path | None = None
    unlabelled: Path | None = None
    vectors: tuple[str, ...] = ()

    @property
    def folder(self) -> Path | None:
        """The data folder. Someone's own --train is never paired with whatever lies in input/."""
        if self.data or self.train:
            return self.data
        return default_folder(in_kaggle_kernel())

    def tables(self) -> dict[str, Path]:
        """The path of each table, by its name in TABLES, and of the sample submission."""
        tables = {name: getattr(self, name) for name in TABLES if getattr(self, name)}
        if self.extra_train:
            tables |= numbered("extra_train", [self.extra_train, *self.further_train])
        folder = self.folder
        if folder:
            tables |= self._found_in(folder)
        if "train" not in tables:
            raise QiqcError(
                f"{folder} holds no train.csv, nor a table with a name like it. Put one there, or name the table "
                "with --train. That may also be a folder with a folder of texts for each class."
            )
        for path in tables.values():
            if not (path.is_file() or path.is_dir()):
                raise QiqcError(f"{path} is not a file. Check the path.")
        return tables

    def _found_in(self, folder: Path) -> dict[str, Path]:
        if not folder.is_dir():
            unzip = "Unzip it, and name the folder" if folder.suffix == ".zip" else "Name one that holds train.csv"
            raise QiqcError(
                f"{folder} is not a folder. {unzip} with --data, or a table with --train. "
                "To try qiqc without data, use `qiqc run --demo`."
            )
        roles = [] if self.train else ["train"]
        if not self.test:  # The folder's sample lists the ids of the folder's test table, and of no other.
            roles += ["test", SAMPLE]
        found = {role: find_table(folder, role) for role in roles}
        return {role: path for role, path in found.items() if path}


def default_folder(on_kaggle: bool, slug: str = SLUG) -> Path:
    """Where the data lies when no option names it: the competition's mount in a kernel, or else input/."""
    if on_kaggle:
        for pattern in KAGGLE_MOUNTS:
            mount = Path(pattern.format(slug=slug))
            if holds_training_table(mount):
                return mount
    return Path("input")
