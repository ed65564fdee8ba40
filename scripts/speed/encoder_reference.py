"""PyTorch with transformers, for encoder_check.py. Prints one JSON object."""

import json
import sys
import time

import pandas as pd
import torch
from transformers import AutoModel, AutoTokenizer

BATCH = 64


def main(job, checkpoint, table, rows):
    texts = pd.read_csv(table, nrows=int(rows)).question_text.tolist()
    tokenizer, model = AutoTokenizer.from_pretrained(checkpoint), AutoModel.from_pretrained(checkpoint).eval()

    def summary(batch):
        mask = batch["attention_mask"][..., None]
        return (model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)

    def encoded(some):
        return tokenizer(some, padding=True, truncation=True, max_length=82, return_tensors="pt")

    if job == "outputs":
        return summary(encoded(texts)).tolist()

    # Sorted by length, so that there is next to no padding. Dropout is off, as it is in qiqc's encoder.
    texts.sort(key=lambda text: len(tokenizer.tokenize(text)))
    batches = [encoded(texts[i : i + BATCH]) for i in range(0, len(texts), BATCH)]
    model.get_input_embeddings().requires_grad_(False)
    head = torch.nn.Linear(model.config.hidden_size, 2)
    optimizer = torch.optim.Adam([*model.parameters(), *head.parameters()], 1e-5, fused=True)

    def train(batch):
        with torch.autocast("cpu", torch.bfloat16, enabled=job == "bfloat16"):
            loss = -head(summary(batch)).float().log_softmax(1)[:, 0].mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def rate(step):
        step(batches[0])
        started = time.monotonic()
        for batch in batches:
            step(batch)
        return len(texts) / (time.monotonic() - started)

    return {"train": rate(train), "score": rate(torch.inference_mode()(summary))}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
