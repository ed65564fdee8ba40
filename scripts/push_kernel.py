"""Push a folder from `qiqc kernel` with the official client, wait for it to run, and submit it if asked.

The client exits 0 after a refused push and after a failed run, so its words are checked too.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

POLL_SECONDS = 60


def kaggle(*arguments):
    done = subprocess.run(["kaggle", *arguments], stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    if done.returncode:
        sys.exit(f"Error: `kaggle {' '.join(arguments)}` failed.")
    return done.stdout


def main(folder, submit):
    if not shutil.which("kaggle"):
        sys.exit("Error: the `kaggle` client is missing. Run `pip install kaggle`, and sign in as docs/kaggle.md says.")
    metadata = json.loads((folder / "kernel-metadata.json").read_text())
    kernel, competition = metadata["id"], metadata["competition_sources"][0]
    pushed = kaggle("kernels", "push", "-p", str(folder))
    version = re.search(r"Kernel version (\d+) successfully pushed", pushed)
    if not version or "not valid" in pushed:
        sys.exit("Error: Kaggle did not take the kernel with its data. Have you accepted the competition's rules?")
    while re.search('status "[^"]*(queued|running)', status := kaggle("kernels", "status", kernel).lower()):
        time.sleep(POLL_SECONDS)
    if not re.search('status "[^"]*complete"', status):
        sys.exit(f"Error: the kernel did not complete. `kaggle kernels output {kernel}` fetches its log.")
    submission = (
        "competitions",
        "submit",
        competition,
        "-k",
        kernel,
        "-v",
        version[1],
        "-f",
        "submission.csv",
        "-m",
        "qiqc",
    )
    if submit:
        kaggle(*submission)
    else:
        print("To submit it: kaggle", *submission)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--submit", action="store_true")
    main(**vars(parser.parse_args()))
