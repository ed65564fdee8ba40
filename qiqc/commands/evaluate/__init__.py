"""`evaluate`: score exported models on a labelled file, and compare them.

`labelled_file` reads the file, `scoring` scores one model on it, and `comparison` sets models against each other.
`test_table` does the same for a run's test table, if that has labels.
"""
