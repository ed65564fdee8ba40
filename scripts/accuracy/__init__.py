"""How well qiqc scores on rows that it never saw."""
