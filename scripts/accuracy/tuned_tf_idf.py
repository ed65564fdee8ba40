"""The yardstick for competitions: a linear model on word and character TF-IDF, tuned for the competition's metric."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union

from scripts.accuracy.set_aside import OF_NUMBERS, OF_PROBABILITIES, split

STRENGTHS = (0.25, 1, 4, 16, 64, 256)  # C of a logistic regression, and 1 / alpha of a ridge regression
THRESHOLDS = np.linspace(0.05, 0.7, 14).round(2).tolist()


def tuned_tf_idf(competition):
    """Its score on the held rows. The strength and the threshold are chosen on a fifth of the kept rows."""
    kept = competition.kept.reset_index(drop=True)
    features, held_features = features_of(competition)
    targets = competition.targets(kept)
    train, valid = (rows.index for rows in split(kept, competition.group))

    gains = {}  # by strength and threshold
    for strength in STRENGTHS:
        by_threshold = predictions(competition, strength, features[train], targets[train], features[valid])
        for threshold, predicted in by_threshold.items():
            gains[strength, threshold] = competition.gain(competition.score(targets[valid], predicted))
        best_strength, best_threshold = max(gains, key=gains.get)
        if strength > 4 * best_strength:  # Two steps have brought nothing.
            break

    predicted = predictions(competition, best_strength, features, targets, held_features)[best_threshold]
    score = competition.score(competition.targets(competition.held), predicted)
    return {"score": score, "strength": best_strength, "threshold": best_threshold}


def features_of(competition):
    """Those of the kept rows and of the held ones. Each text column has its own."""
    kept = []
    held = []
    for name in competition.text_columns:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|[^\w\s]")
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
        vectoriser = make_union(words, characters)
        kept.append(vectoriser.fit_transform(competition.kept[name]))
        held.append(vectoriser.transform(competition.held[name]))
    return sparse.hstack(kept, "csr"), sparse.hstack(held, "csr")


def predictions(competition, strength, features, targets, new_features):
    """The new rows' predictions at each threshold. Where no threshold applies, the only key is None."""
    if competition.metric in OF_NUMBERS:
        return {None: Ridge(alpha=1 / strength).fit(features, targets).predict(new_features)}
    regression = LogisticRegression(alpha=1 / strength, solver="liblinear", dual=True, tol=0.05, random_state=0)
    model = OneVsRestClassifier(regression).fit(features, targets)
    probabilities = model.predict_proba(new_features)
    has_two_classes = model.n_classes_ == 2 and not model.multilabel_
    if competition.metric in OF_PROBABILITIES:
        return {None: probabilities[:, 1] if len(competition.submitted_columns) == 1 else probabilities}
    if has_two_classes:
        return {threshold: model.classes_[1 * (probabilities[:, 1] >= threshold)] for threshold in THRESHOLDS}
    if model.multilabel_:
        return {threshold: 1 * (probabilities >= threshold) for threshold in THRESHOLDS}
    return {None: model.classes_[probabilities.argmax(axis=1)]}
