"""SetFit or model2vec on the train.csv and test.csv of the working folder, for small_tables.py.

It runs in an environment of its own, and writes submission.csv.
"""

import sys

import pandas as pd

CHECKPOINT = "sentence-transformers/all-MiniLM-L6-v2"
PAIRINGS = 5  # of each text. SetFit's default is every pair, which would take hours on 1,000 rows.


def setfit(train, texts, seed):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(CHECKPOINT)
    arguments = TrainingArguments(num_iterations=PAIRINGS, seed=seed, save_strategy="no", report_to="none")
    codes, labels = pd.factorize(train.label)
    rows = Dataset.from_dict({"text": train.text.tolist(), "label": codes.tolist()})
    Trainer(model=model, args=arguments, train_dataset=rows).train()
    return labels[model.predict(texts, as_numpy=True)]


def model2vec(train, texts, seed):
    from model2vec.distill import distill
    from model2vec.train import StaticModelForClassification

    model = StaticModelForClassification.from_static_model(model=distill(CHECKPOINT))
    model.fit(train.text.tolist(), train.label.tolist(), random_seed=seed)
    return model.predict(texts)


if __name__ == "__main__":
    train, test = (pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("train.csv", "test.csv"))
    rival = {"setfit": setfit, "model2vec": model2vec}[sys.argv[1]]
    pd.DataFrame({"prediction": rival(train, test.text.tolist(), int(sys.argv[2]))}).to_csv("submission.csv")
