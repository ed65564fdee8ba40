"""The linear model: TF-IDF of word and character n-grams, under one SVM or ridge regression for each output.

Its arrays are `order`, `fields` and `bias`, and for each unit ("word" and "char") `UNIT_keys`, `UNIT_idf`,
`UNIT_unknown_idf` and `UNIT_weights` [features, outputs]. Weights too many for that are kept as a sparse matrix in
SciPy's CSR layout, in `UNIT_weights`, `UNIT_weight_columns` and `UNIT_weight_offsets`.
"""

from qiqc.models.linear.fit import fit_linear
from qiqc.models.linear.score import linear_logits

__all__ = ["fit_linear", "linear_logits"]
