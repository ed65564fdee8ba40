"""How many members to train at a time on a machine without a GPU, when `--jobs` is not given."""

import time

from qiqc.core import machine
from qiqc.models.kinds import kind_of
from qiqc.pipeline.members import Members
from qiqc.stages.artifacts.member import MemberId

# Work is counted in row passes: rows times epochs.
WORTH_PROCESSES = 300_000  # Less is over before each process has repaid importing TensorFlow and compiling.
SLOW_CORE = 1500  # row passes a second
PROCESS_BYTES = 1_500_000_000  # TensorFlow, and its compiled network
COPIES_OF_THE_DATA = 5  # that a member holds at its peak, of its input files and of its targets
USABLE_MEMORY = 0.75  # of what is free


def cpu_jobs_for(members: Members, waiting: list[MemberId], deadline: float | None) -> int:
    """One for each core, as far as the memory allows and the work repays it."""
    if any(kind_of(model).is_encoder for model in members.embeddings):
        return 1  # An encoder's products are large enough to use every core.
    networks = [member for member in waiting if kind_of(member.model).iterative]
    passes = [members.rows(member) * members.design(member).settings.get("train.epochs", 1) for member in networks]
    if sum(passes) < WORTH_PROCESSES:
        return 1
    if deadline is not None and time.time() + max(passes) / SLOW_CORE > deadline:
        return 1  # One whole member is better than several that the deadline has cut short.
    return jobs_that_fit(_data_bytes(members))


def jobs_that_fit(data_bytes: int = 0) -> int:
    """The members that this machine's cores and free memory have room for, if each reads so much data."""
    member_bytes = PROCESS_BYTES + COPIES_OF_THE_DATA * data_bytes
    by_memory = int(USABLE_MEMORY * machine.free_memory() // member_bytes)
    return max(1, min(machine.allowed_cores(), by_memory))


def _data_bytes(members: Members) -> int:
    folders = {members.prepared.path, *(entry.path for entry in members.embeddings.values())}
    files = sum(path.stat().st_size for folder in folders for path in folder.iterdir())
    targets = len(members.dataset) * members.dataset.task.outputs * 4  # float32
    return files + targets
