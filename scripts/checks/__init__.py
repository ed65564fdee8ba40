"""Checks of robustness, and of claims in the docs."""
