"""The one file that Kaggle takes: a job, the whole package, and a few lines that unpack the one to run the other."""

import base64
import bz2
import json
import pprint
from string import Template

from qiqc.commands.kernel.job import Job
from qiqc.core.code import package_sources
from qiqc.core.errors import QiqcError
from qiqc.core.version import VERSION

MAX_BYTES = 1_000_000  # Kaggle refuses a script of this size or more.
LINE_LENGTH = 100
OPENING = '"""A Kaggle kernel that qiqc'
SCRIPT = Template('''\
$opening $version generated. To change it, run `qiqc kernel` again.

It unpacks qiqc into a scratch folder, and carries out this job.
"""

import base64
import bz2
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

JOB = $job


def main():
    with tempfile.TemporaryDirectory(prefix="qiqc-", dir=folder_for_scratch()) as scratch:
        # Pretrained weights come from an attachment or not at all.
        os.environ["HF_HUB_OFFLINE"] = "1"
        os.environ["HF_HUB_CACHE"] = os.path.join(scratch, "no-downloads")
        unpack_package(scratch)
        sys.path.insert(0, scratch)
        status = run_job(Path(scratch))
    if status:
        sys.exit(status)


def folder_for_scratch():
    """Whatever lies in the working folder is saved as the kernel's output, and /kaggle/temp is not."""
    if "KAGGLE_KERNEL_RUN_TYPE" not in os.environ or not os.access("/kaggle", os.W_OK):
        return None
    os.makedirs("/kaggle/temp", exist_ok=True)
    return "/kaggle/temp"


def unpack_package(folder):
    sources = json.loads(bz2.decompress(base64.b64decode(PACKAGE)))
    for name, source in sources.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")


def run_job(scratch):
    from qiqc.cli.main import BAD_INPUT, status_of
    from qiqc.commands.kernel.job import Job
    from qiqc.commands.kernel.mounts import command_for
    from qiqc.core.errors import QiqcError

    try:
        words = command_for(Job.model_validate(JOB), scratch)
    except QiqcError as error:
        print("Error:", error, file=sys.stderr)
        return BAD_INPUT
    print("qiqc", shlex.join(words), flush=True)
    return status_of(words)


# The text of each of qiqc's modules, by its path: JSON, compressed with bzip2, in base 64.
PACKAGE = """
$package
"""

if __name__ == "__main__":
    main()
''')


def script_for(job: Job) -> str:
    """It is ASCII, because some versions of Kaggle's client read it in the locale's encoding."""
    literal = pprint.pformat(job.as_json(), width=LINE_LENGTH, sort_dicts=False)
    escaped = literal.encode("ascii", "backslashreplace").decode("ascii")
    return SCRIPT.substitute(opening=OPENING, version=VERSION, job=escaped, package=_packed_package())


def check_size(script: str) -> None:
    if len(script) >= MAX_BYTES:
        raise QiqcError(
            f"The script would have {len(script):,} bytes, and Kaggle takes fewer than {MAX_BYTES:,}. "
            "It holds every .py file in qiqc's own folder, so move out any that you have added."
        )


def _packed_package() -> str:
    compressed = bz2.compress(json.dumps(package_sources()).encode("ascii"))
    text = base64.b64encode(compressed).decode("ascii")
    return "\n".join(text[start : start + LINE_LENGTH] for start in range(0, len(text), LINE_LENGTH))
