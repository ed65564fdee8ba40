"""The roles that the tables of a run can have."""

TABLES = ("train", "valid", "extra_train", "test", "unlabelled")  # in the order of the prepared rows
LABELLED_TABLES = ("train", "valid", "extra_train")
SAMPLE = "sample_submission"
