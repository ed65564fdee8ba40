"""Word vectors: find the files, stream them, and look words up."""
