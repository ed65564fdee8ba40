"""From the cells of label columns to labels and numbers."""
