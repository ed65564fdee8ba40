"""`suggest`: choose the rows that are most worth labelling, and write them so that they go back into training."""
