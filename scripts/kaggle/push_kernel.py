"""Push a folder from `qiqc kernel` with the official client, wait for it to run, and submit it if asked.

The client exits 0 after a refused push and after a failed run, so its words are checked too.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SUBMISSION = "submission.csv"
FAILED_POLLS_ALLOWED = 10  # in a row
POLL_TIMEOUT_SECONDS = 120
UNFINISHED_STATES = ("queued", "running")


def kaggle(*arguments, timeout=None):
    """Run the client and return what it printed. It raises a SubprocessError if the client fails or hangs."""
    done = subprocess.run(["kaggle", *arguments], stdout=subprocess.PIPE, text=True, timeout=timeout)
    print(done.stdout, end="", flush=True)
    done.check_returncode()
    return done.stdout


def push(folder):
    """Return the number of the new version."""
    printed = kaggle("kernels", "push", "-p", str(folder))
    version = re.search(r"Kernel version (\d+) successfully pushed", printed)
    if not version or "not valid" in printed:
        sys.exit(
            "Error: Kaggle did not take the kernel with its data. "
            "Have you accepted the competition's rules, and can you open whatever is attached?"
        )
    return version[1]


def poll(kernel):
    """The kernel's state, such as "running", or None if the client could not tell."""
    try:
        printed = kaggle("kernels", "status", kernel, timeout=POLL_TIMEOUT_SECONDS)
    except subprocess.SubprocessError:
        return None
    state = re.search(r'has status "(?:\w+\.)?(\w+)"', printed)
    return state[1].lower() if state else None


def wait_for(kernel, poll_seconds):
    """Return the kernel's last state. A run takes hours, so a dropped connection must not end the wait."""
    failures = 0
    while True:
        state = poll(kernel)
        if state is None:
            failures += 1
            if failures > FAILED_POLLS_ALLOWED:
                return None
            print("The status could not be read. Trying again.", flush=True)
        elif state in UNFINISHED_STATES:
            failures = 0
        else:
            return state
        time.sleep(poll_seconds)


def submit_file(kernel, competition):
    with tempfile.TemporaryDirectory() as folder:
        kaggle("kernels", "output", kernel, "-p", folder)
        path = Path(folder, SUBMISSION)
        if not path.is_file():
            sys.exit(f"Error: the output of {kernel} has no {SUBMISSION}.")
        kaggle("competitions", "submit", competition, "-f", str(path), "-m", "qiqc")


def main(folder, submit, poll_seconds):
    if not shutil.which("kaggle"):
        sys.exit("Error: the `kaggle` client is missing. Run `pip install kaggle`, and sign in as docs/kaggle.md says.")
    metadata_path = folder / "kernel-metadata.json"
    if not metadata_path.is_file():
        sys.exit(f"Error: {metadata_path} does not exist. Write it with `qiqc kernel --out {folder}`.")
    metadata = json.loads(metadata_path.read_bytes())
    kernel = metadata["id"]
    competition = metadata["competition_sources"][0]

    version = push(folder)
    submit_code = ["competitions", "submit", competition, "-k", kernel, "-v", version, "-f", SUBMISSION, "-m", "qiqc"]
    by_hand = (
        f"To submit it to a code competition: kaggle {' '.join(submit_code)}\n"
        f"To any other: kaggle kernels output {kernel} -p output && "
        f"kaggle competitions submit {competition} -f output/{SUBMISSION} -m qiqc"
    )
    state = wait_for(kernel, poll_seconds)
    if state is None:
        sys.exit(f"Error: the kernel may still be running. Follow it with `kaggle kernels status {kernel}`.\n{by_hand}")
    if state != "complete":
        sys.exit(f"Error: the kernel did not complete. `kaggle kernels output {kernel}` fetches its log.")

    try:
        if submit == "code":
            kaggle(*submit_code)
        elif submit == "file":
            submit_file(kernel, competition)
        else:
            print(by_hand)
    except subprocess.CalledProcessError:
        sys.exit(f"Error: the kernel completed, but could not be submitted.\n{by_hand}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what `qiqc kernel` wrote")
    how = parser.add_mutually_exclusive_group()
    how.add_argument(
        "--submit", action="store_const", const="code", help="submit the kernel itself, to a code competition"
    )
    how.add_argument(
        "--submit-file", dest="submit", action="store_const", const="file", help=f"download {SUBMISSION} and submit it"
    )
    parser.add_argument("--poll-seconds", type=float, default=60, help="the wait between two looks at the status")
    try:
        main(**vars(parser.parse_args()))
    except subprocess.CalledProcessError as error:
        sys.exit(f"Error: `{' '.join(error.cmd)}` failed.")
