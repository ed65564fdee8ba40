"""The `kernel` command. `write` generates a Kaggle kernel here, and `mounts` is the part that runs on Kaggle."""
