"""What this machine offers, found without importing TensorFlow."""

import contextlib
import functools
import os
import shutil
import subprocess
from pathlib import Path

from qiqc.core.version import VERSION

LIBRARIES = ("numpy", "pyarrow", "scikit-learn", "tensorflow", "keras")
CONTAINER_MEMORY = [Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]
BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


def cores() -> int:
    """The cores that this process should use. A worker's share is set through TensorFlow's variable."""
    share = int(os.environ.get("TF_NUM_INTRAOP_THREADS", "0"))
    if share:
        return share
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def allowed_cores() -> int:
    """`cores`, but within a container's quota. It is slower to find out."""
    import joblib

    return min(cores(), int(joblib.cpu_count()))


@functools.cache
def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Emulated, it is slower than float32."""
    info = Path("/proc/cpuinfo")
    return info.exists() and not BFLOAT16_FLAGS.isdisjoint(info.read_text().split())


def gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, as CUDA_VISIBLE_DEVICES would name them."""
    if not shutil.which("nvidia-smi"):
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        return [name for name in visible.split(",") if name and not name.startswith("-")]
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True)
    return listing.stdout.split() if listing.returncode == 0 else []


def memory() -> int:
    """In bytes."""
    import psutil

    return int(psutil.virtual_memory().total)


def free_memory() -> int:
    """In bytes. Within a container, psutil sees the whole machine's, so the container's limit counts too."""
    import psutil

    limits = [path.read_text().strip() for path in CONTAINER_MEMORY if path.exists()]
    return min([int(psutil.virtual_memory().available), *(int(limit) for limit in limits if limit.isdigit())])


def in_kaggle_kernel() -> bool:
    return "KAGGLE_KERNEL_RUN_TYPE" in os.environ


@functools.cache
def library_versions() -> dict[str, str]:
    from importlib import metadata

    versions = {"qiqc": VERSION}
    for name in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
