"""What to build, when and where, and the trained runs that result."""
