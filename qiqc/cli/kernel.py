"""The `kernel` command."""


def kernel() -> None:
    """Write a Kaggle kernel: one script and its metadata."""
