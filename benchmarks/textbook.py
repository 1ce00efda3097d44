"""SNASA as one would write it from the paper: both sides of every pair padded and encoded.

The architecture, the loss and the vote are those of `snasa-paper`.
"""

import time

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from snasa_core.models.neural.losses import contrastive

BATCH, MARGIN, REFERENCES = 64, 0.3, 100


class Textbook(nn.Module):
    def __init__(self, texts, device):
        super().__init__()
        seen = dict.fromkeys(one for text in texts for one in trigrams(text))
        self.ids = {trigram: i for i, trigram in enumerate(seen, 1)}
        self.embedding = nn.Embedding(len(self.ids) + 1, 64, padding_idx=0)
        self.lstm = nn.LSTM(64, 128, batch_first=True, bidirectional=True)
        self.dense = nn.Linear(256, 128)
        nn.init.normal_(self.embedding.weight, std=0.1)
        nn.init.zeros_(self.dense.bias)
        for bias in (self.lstm.bias_hh_l0, self.lstm.bias_hh_l0_reverse):
            nn.init.constant_(bias[128:256], -2)
        self.to(device)

    def encode(self, texts):
        found = ([self.ids[one] for one in trigrams(text) if one in self.ids] for text in texts)
        return [torch.tensor(ids or [0]) for ids in found]

    def forward(self, sequences):
        ids = pad_sequence(sequences, batch_first=True).to(self.dense.bias.device)
        real = (ids > 0)[:, :, None]
        summed = (self.lstm(self.embedding(ids))[0] * real).sum(dim=1)
        return torch.relu(self.dense(torch.relu(summed / real.sum(dim=1).clamp(min=1).sqrt())))

    @torch.no_grad()
    def vectors(self, sequences):
        found = [self(sequences[i : i + BATCH]) for i in range(0, len(sequences), BATCH)]
        return nn.functional.normalize(torch.cat(found), dim=1).cpu().numpy()


def trigrams(text):
    return [f" {word} "[i : i + 3] for word in text.lower().split() for i in range(len(word))]


def epochs(task, device, steps=None):
    """After each epoch: the seconds so far, the pairs per second, and dev macro-F1.

    An epoch pairs each sentence with one of its class and one of another.
    """
    torch.manual_seed(0)
    start, rng = time.perf_counter(), np.random.default_rng(0)
    model = Textbook(task.train.text, device)
    train, dev = model.encode(task.train.text), model.encode(task.dev.text)
    classes, labels = np.unique(task.train.label, return_inverse=True)
    members = [np.flatnonzero(labels == c) for c in range(len(classes))]
    references = np.stack([rng.choice(rows, REFERENCES, replace=False) for rows in members])
    dense = [*model.lstm.parameters(), *model.dense.parameters()]
    groups = [{"params": dense}, {"params": model.embedding.parameters(), "lr": 1e-2}]
    optimizer = torch.optim.Adam(groups, lr=2e-3)
    while True:
        left, y = np.tile(np.arange(len(train)), 2), np.repeat([1, -1], len(train))
        wanted = (labels[left] + (y < 0) * rng.integers(1, len(classes), len(left))) % len(classes)
        right = np.array([rng.choice(members[c]) for c in wanted])
        batches = np.array_split(rng.permutation(len(left)), len(left) // BATCH)[:steps]
        began = time.perf_counter()
        for pairs in batches:
            sides = [model([train[i] for i in side[pairs]]) for side in (left, right)]
            cosine = nn.functional.cosine_similarity(*sides)
            contrastive(cosine, torch.tensor(y[pairs], device=device), MARGIN, 1).backward()
            nn.utils.clip_grad_norm_(dense, 1.0)
            optimizer.step()
            optimizer.zero_grad()
        cosine.sum().item()  # wait for a GPU
        rate = sum(map(len, batches)) / (time.perf_counter() - began)
        cosines = model.vectors(dev) @ model.vectors([train[i] for i in references.flat]).T
        cosines = cosines.reshape(len(dev), len(classes), REFERENCES)
        same = np.array(task.dev.label)[:, None] == classes
        threshold = (cosines[same].mean() + cosines[~same].mean()) / 2
        votes = (cosines > threshold).sum(axis=2) + cosines.mean(axis=2)
        score = f1_score(task.dev.label, classes[votes.argmax(axis=1)], average="macro")
        yield time.perf_counter() - start, rate, score
