"""Scores, their uncertainty, and what chance would give."""
