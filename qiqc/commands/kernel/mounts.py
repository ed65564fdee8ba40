"""In a running kernel: find a job's files where Kaggle has mounted them, and spell the job as a command."""

import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from qiqc.commands.kernel.job import CHECKPOINT, Job
from qiqc.core.config import AUTO, Dotted
from qiqc.core.errors import QiqcError
from qiqc.core.progress import log
from qiqc.data.inputs import KAGGLE_MOUNTS
from qiqc.data.places import quoted
from qiqc.data.vectors.sources import CHECKPOINT_PREFIX, COMPETITION, NO_VECTORS
from qiqc.models.checkpoint_files import CONFIG_FILE, FILES
from qiqc.models.kinds import settings_from

INPUT_ROOTS = (Path("/kaggle/input"), Path("../input"))


@dataclass(frozen=True)
class Mounts:
    """The folders that a kernel can read."""

    competition: Path
    attached: list[Path]

    @classmethod
    def of(cls, job: Job) -> "Mounts":
        competition = [Path(pattern.format(slug=job.competition)) for pattern in KAGGLE_MOUNTS]
        datasets = [_attached_folder("datasets", address) for address in job.datasets]
        models = [_attached_folder("models", address) for address in job.models]
        return cls(_first_folder(job.competition, competition), datasets + models)

    def file(self, option: str, name: str) -> Path:
        """The file whose path ends in `name`. A path from the top of a mount wins over a deeper one."""
        folders = [self.competition, *self.attached]
        found = [folder / name for folder in folders if (folder / name).exists()]
        if not found:
            found = [path for folder in folders for path in sorted(folder.rglob("*")) if _ends_in(path, name)]
        found = list(dict.fromkeys(found))
        if not found:
            raise QiqcError(f"{option} {name}: no such file in {_listed(folders)}. Check its name on Kaggle.")
        if len(found) > 1:
            raise QiqcError(f"{option} {name} could be any of {_listed(found)}. Put the name of its folder before it.")
        return found[0]

    def checkpoints(self) -> list[Path]:
        """The attached folders, at any depth, that hold a pretrained encoder."""
        folders = [config.parent for mount in self.attached for config in sorted(mount.rglob(CONFIG_FILE))]
        return [folder for folder in folders if all((folder / file).is_file() for file in FILES)]

    def checkpoint(self, option: str, name: str) -> Path:
        """The only attached checkpoint or, of several, the one with the last part of `name` in its path."""
        folders = self.checkpoints()
        if not folders:
            raise QiqcError(self.no_checkpoint())
        if len(folders) == 1:
            return folders[0]
        wanted = PurePosixPath(name).name.lower()
        matching = [folder for folder in folders if wanted in PurePosixPath(folder.as_posix().lower()).parts]
        if len(matching) != 1:
            raise QiqcError(
                f"Several checkpoints are attached: {_listed(folders)}. "
                f"Choose with {option}NAME, where NAME is a folder in the path of only one of them."
            )
        return matching[0]

    def no_checkpoint(self) -> str:
        return f"No folder in {_listed(self.attached)} holds {', '.join(FILES)}. Attach a checkpoint with those files."


def command_for(job: Job, scratch: Path) -> list[str]:
    """The words after `qiqc` that carry out the job. Whatever is not the submission is written under `scratch`."""
    mounts = Mounts.of(job)
    data = mounts.competition
    tables = []
    for option, name in job.tables:
        path = mounts.file(option, name)
        if option == "--test":
            data = _with_test_table(data, path, scratch / "data")
        else:
            tables += [option, str(path)]

    # Unlike `run`, `submit` stops before any training if there is no test table.
    words = ["submit", "--data", str(data), "--work", str(scratch / "artifacts"), *tables]
    for choice in job.vectors:
        words += ["--vectors", _mounted_vectors(choice, mounts)]
    for key, value in (job.settings | _mounted_checkpoint(job, mounts)).items():
        words += ["--set", f"{key}={_as_toml(value)}"]
    return words


def _attached_folder(group: str, address: str) -> Path:
    """Kaggle mounts OWNER/NAME at GROUP/OWNER/NAME, or on older kernels at NAME. The group is datasets or models."""
    without_owner = address.partition("/")[2]
    places = [f"{group}/{address}", without_owner]
    # A model's address may say `PyTorch` where its folder says `pytorch`.
    spellings = [spelling for place in places for spelling in (place, place.lower())]
    return _first_folder(address, [root / spelling for root in INPUT_ROOTS for spelling in spellings])


def _first_folder(address: str, candidates: list[Path]) -> Path:
    for candidate in candidates:
        if candidate.is_dir():
            return candidate.resolve()
    raise QiqcError(
        f"{address} is not mounted at {candidates[0]}. Check its spelling, and accept its rules or licence on Kaggle."
    )


def _with_test_table(data: Path, test: Path, links: Path) -> Path:
    """A folder of links like `data`, with `test` as its test table. Passing --test would set the sample aside."""
    links.mkdir()
    for path in data.iterdir():
        if "test" not in path.name.lower():
            (links / path.name).symlink_to(path)
    (links / f"test{''.join(test.suffixes)}").symlink_to(test)
    return links


def _mounted_vectors(choice: str, mounts: Mounts) -> str:
    if choice == NO_VECTORS or (choice in COMPETITION and not mounts.attached):
        return choice
    if choice in COMPETITION:
        return str(mounts.file("--vectors", PurePosixPath(COMPETITION[choice]).name))
    if choice.startswith(CHECKPOINT_PREFIX):
        folder = mounts.checkpoint(f"--vectors {CHECKPOINT_PREFIX}", choice.removeprefix(CHECKPOINT_PREFIX))
        return f"{CHECKPOINT_PREFIX}{folder}"
    archive, names_a_member, member = choice.partition(".zip:")
    if names_a_member:
        return f"{mounts.file('--vectors', f'{archive}.zip')}:{member}"
    return str(mounts.file("--vectors", choice))


def _mounted_checkpoint(job: Job, mounts: Mounts) -> Dotted:
    """The setting that points pretrained kinds of model at their attached folder, if the job has a use for it."""
    chooses_its_models = not settings_from(job.settings).train.models
    if job.checkpoint_users() or (chooses_its_models and mounts.checkpoints()):
        folder = mounts.checkpoint(f"--set {CHECKPOINT}=", job.settings.get(CHECKPOINT, ""))
        return {CHECKPOINT: str(folder)}
    if chooses_its_models and job.models:
        log.warning("%s Until then, no pretrained encoder is used.", mounts.no_checkpoint())
    return {}


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = [f"{json.dumps(key)} = {_as_toml(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if value == AUTO:
        return f"'{AUTO}'"  # It is a label or a column's name. In double quotes it would ask for the default.
    return json.dumps(value, ensure_ascii=False)


def _ends_in(path: Path, name: str) -> bool:
    return path.as_posix().endswith(f"/{PurePosixPath(name)}")


def _listed(paths: list[Path]) -> str:
    return quoted([str(path) for path in paths])
