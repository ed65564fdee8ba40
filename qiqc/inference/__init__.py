"""A trained model in use, and its exported folder. Nothing here trains."""
