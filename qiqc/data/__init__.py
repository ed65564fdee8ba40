"""Tables, text, folds and word vectors."""
