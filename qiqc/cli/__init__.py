"""Parse options, print results and exit."""
