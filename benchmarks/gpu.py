"""snasa against its peers on one CUDA card, with no network.

python benchmarks/gpu.py [--task PREFIX] [PART ...]

The texts are generated, and about as many and as long as SentiMix's. With --task, they are those of
PREFIX.train.parquet and PREFIX.dev.parquet, as benchmarks/tasks.py stores them. The transformer has
the size of BERT-base and random weights. Both sides warm up on a few hundred rows first.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import generated
import numpy as np
import pandas as pd
import races
import textbook
import torch
import transformers
from races import show
from sklearn.metrics import f1_score

BATCH = 128  # texts, for plain transformers
SEEDS = 3


def rate(predict, texts):
    """Texts a second: the median of three calls, after one that is not timed."""
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        predict(texts)
        seconds.append(time.perf_counter() - start)
    return len(texts) / np.median(seconds[1:])


def head(task, train, dev):
    return SimpleNamespace(language=task.language, train=task.train[:train], dev=task.dev[:dev])


def training(task):
    few = head(task, 900, 500)
    next(textbook.epochs(few, "cuda"))
    for kind in ("snasa", "snasa-paper"):
        races.fit(few, kind=kind, training={"device": "cuda", "epochs": 1})
    history = races.textbook_history(task, "cuda")
    races.pairs(task, "cuda", np.median([pairs for _, pairs, _ in history]))
    races.race(task, "cuda", history)


def scoring(task):
    model, _ = races.fit(task, kind="snasa", training={"device": "cuda", "epochs": 1})
    texts, peer = task.train.text.tolist(), textbook.Textbook(task.train.text, "cuda")
    on_cpu = rate(model.predict, texts)
    own = rate(model.to("cuda").predict, texts)
    theirs = rate(lambda some: peer.vectors(peer.encode(some)), texts)
    show("`snasa` scores", own, "textbook", theirs, "/s")
    show("`snasa` scores", own, "itself on the CPU", on_cpu, "/s")


def encoder(task):
    with tempfile.TemporaryDirectory() as folder:
        name = generated.save_transformer(Path(folder), task.train.text, transformers.BertConfig())
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        peer = transformers.AutoModel.from_pretrained(name, use_kernels=False).cuda()
        torch.cuda.reset_peak_memory_stats()
        before, start = torch.cuda.memory_allocated(), time.perf_counter()
        settings = {"encoder": {"model": name}, "training": {"device": "cuda"}}
        model, _ = races.fit(head(task, 4000, 500), kind="encoder", **settings)
    seconds, memory = time.perf_counter() - start, torch.cuda.max_memory_allocated() - before
    print(f"encoder: 4,000 labels, every layer tuned: {seconds:.1f} s, {memory / 1e9:.1f} GB")

    @torch.inference_mode()
    def plain(texts):
        texts = sorted(texts, key=len)
        for start in range(0, len(texts), BATCH):
            batch = tokenizer(texts[start : start + BATCH], padding=True, return_tensors="pt")
            peer(**batch.to("cuda")).last_hidden_state.mean(dim=1).cpu()

    texts = task.train.text.tolist()
    own = rate(model.to("cuda").predict, texts)
    show("`encoder` scores", own, "transformers", rate(plain, texts), "/s")
    peer.bfloat16()
    show("`encoder` scores", own, "the same in bfloat16", rate(plain, texts), "/s")


def accuracy(task):
    """The card draws other random numbers than the CPU, so several seeds are compared."""
    for device in ("cuda", "cpu"):
        scores, seconds = [], []
        for seed in range(SEEDS):
            model, epochs = races.fit(task, kind="snasa", seed=seed, training={"device": device})
            scores.append(f1_score(task.dev.label, model.predict(task.dev.text), average="macro"))
            seconds.append(epochs[-1][0])
        print(f"snasa on {device}: macro-F1 {np.round(scores, 4)}, {np.median(seconds):.1f} s")
    on_cpu = model.predict(task.dev.text)
    differ = (model.to("cuda").predict(task.dev.text) != on_cpu).sum()
    print(f"One model's labels differ between the devices on {differ} of {len(on_cpu):,} texts.")


def load(prefix):
    if prefix:
        train, dev = (pd.read_parquet(f"{prefix}.{part}.parquet") for part in ("train", "dev"))
    else:
        rows = generated.texts(17_000, words=16, vocabulary=60_000, cued=0.08)
        train, dev = rows[:14_000], rows[14_000:]
    return SimpleNamespace(language="hi-en", train=train, dev=dev)


PARTS = {part.__name__: part for part in (training, scoring, encoder, accuracy)}

if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument(
        "parts", nargs="*", default=["training", "scoring", "encoder"], metavar="PART"
    )
    options.add_argument("--task", metavar="PREFIX")
    given = options.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no CUDA card.")
    card, threads = torch.cuda.get_device_name(), torch.get_num_threads()
    print(f"{card}, PyTorch {torch.__version__}, {threads} threads")
    print("| Work | snasa | Peer | Its speed | Ratio |\n|---|---|---|---|---|")
    task = load(given.task)
    for name in given.parts:
        PARTS[name](task)
