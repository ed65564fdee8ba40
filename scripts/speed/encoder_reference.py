"""PyTorch with sentence-transformers, for scripts.speed.encoder. It reads one JSON job and prints one JSON result."""

import json
import sys
import time

import torch
from sentence_transformers import SentenceTransformer

BATCH = 64


def summaries(model, texts):
    return model.encode(texts, batch_size=4).tolist()


def rates(model, texts, precision):
    """Rows a second. The batches are sorted by length and tokenised beforehand, so there is next to no padding."""
    texts.sort(key=lambda text: len(model.tokenizer.tokenize(text)))
    options = {"padding": True, "truncation": True, "max_length": model.max_seq_length, "return_tensors": "pt"}
    batches = [model.tokenizer(texts[i : i + BATCH], **options) for i in range(0, len(texts), BATCH)]
    embeddings = model[0].auto_model.get_input_embeddings().requires_grad_(False)
    head = torch.nn.Linear(embeddings.embedding_dim, 2)
    optimizer = torch.optim.Adam([*model.parameters(), *head.parameters()], 1e-5, fused=True)

    def logits(batch):
        return head(model(dict(batch))["sentence_embedding"])

    def train(batch):
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            loss = -logits(batch).float().log_softmax(1)[:, 0].mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def rate(step):
        step(batches[0])
        started = time.monotonic()
        for batch in batches:
            step(batch)
        return len(texts) / (time.monotonic() - started)

    model.eval()  # Dropout is off on both sides.
    return {"train": rate(train), "score": rate(torch.inference_mode()(logits))}


def main(job):
    results = []
    for checkpoint in job["checkpoints"]:
        model = SentenceTransformer(checkpoint, device="cpu", local_files_only=True)
        model.max_seq_length = job["max_len"]
        precision = job["precision"]
        results.append(rates(model, job["texts"], precision) if precision else summaries(model, job["texts"]))
    return results


if __name__ == "__main__":
    print(json.dumps(main(json.load(sys.stdin))))
