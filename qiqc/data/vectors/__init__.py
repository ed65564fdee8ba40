"""Word vectors: find the files, read the wanted words from them, and give each word of the texts a vector."""
