"""The `report` command."""


def report() -> None:
    """Write a page on what the model learned."""
