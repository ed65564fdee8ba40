"""Fitting blends and rules to validation rows."""
