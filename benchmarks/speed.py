"""snasa against its peers: raw text in, result out, in one process with the same threads.

python benchmarks/speed.py [--from DIR] [--threads N] [--device cuda] [PART ...]

Every model is trained on SentiMix. Nothing keeps a word from one call to the next, so every call
starts cold; the only warm-up is on a few texts, to load the libraries.
"""

import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import peers
import pyarrow as pa
import races
import textbook
import torch
from accuracy import MINILM, ours
from harness import STORE, parser, samples
from races import show
from tasks import load_task
from threadpoolctl import threadpool_limits

import snasa_core
from snasa_core.base.files import export_files
from snasa_core.models.storage import model_files
from snasa_core.settings.kinds import DEFAULT_ENCODER


def seconds(work, times=1):
    """The median."""
    found = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        found.append(time.perf_counter() - start)
    return float(np.median(found))


def rate(predict, texts, times=1):
    predict(texts[:8])
    return len(texts) / seconds(lambda: predict(texts), times)


@cache
def loaded(kind, encoder=None):
    """As users get it: saved, and loaded again. An encoder's speed owes nothing to its labels."""
    rows, training = task.within(300, 0) if encoder else task, {"device": given.device}
    model = ours(rows, 0, helped=False, kind=kind, encoder={"model": encoder}, training=training)
    with tempfile.TemporaryDirectory() as folder:
        export_files(Path(folder), model_files(model).items())
        return snasa_core.load(folder, given.device)


def linear():
    fasttext = {
        name: peers.fasttext(task, 0, characters)
        for name, characters in (("with character n-grams", True), ("on words", False))
    }
    for name, texts in inputs.items():
        own = rate(loaded("linear").predict, texts, 5)
        for mode, predict in list(fasttext.items())[: 1 + (name == "tweets")]:
            show(f"`linear` scores {name}", own, f"fastText {mode}", rate(predict, texts, 3), "/s")
    own = seconds(lambda: ours(task, 0, helped=False, kind="linear"), 3)
    theirs = seconds(lambda: peers.tfidf_pipeline().fit(task.train.text, task.train.label))
    show("`linear` trains, choosing its C", own, "TF-IDF, one C", theirs, "s")


def networks():
    pipeline = peers.tfidf_pipeline().fit(task.train.text, task.train.label)
    for name, texts in inputs.items():
        theirs = rate(pipeline.predict, texts)
        for kind in ("blend", "snasa") if name == "tweets" else ["blend"]:
            show(
                f"`{kind}` scores {name}", rate(loaded(kind).predict, texts), "TF-IDF", theirs, "/s"
            )
    if given.device == "cuda":
        model, texts = textbook.Textbook(task.train.text, "cuda"), inputs["tweets"]
        theirs = rate(lambda some: model.vectors(model.encode(some)), texts)
        show(
            "`snasa` scores tweets", rate(loaded("snasa").predict, texts), "textbook", theirs, "/s"
        )


def encoders():
    from sentence_transformers import SentenceTransformer

    for name, size in ((MINILM, 1500), (DEFAULT_ENCODER, 400)):
        texts, peer = inputs["tweets"][:size], SentenceTransformer(name, device=given.device)
        own, work = (
            rate(loaded("encoder", name).predict, texts),
            f"`encoder` scores, {Path(name).name}",
        )
        show(work, own, "sentence-transformers", rate(peer.encode, texts), "/s")
        show(work, own, "the same in bfloat16", rate(peer.bfloat16().encode, texts), "/s")


def paper():
    """One whole epoch of ours; the textbook's steps are all alike, so 40 of them will do."""
    theirs = next(textbook.epochs(task, given.device, steps=40))[1]
    races.pairs(task, given.device, theirs, epochs=1)


def race():
    races.race(task, given.device, races.textbook_history(task, given.device))


PARTS = {part.__name__: part for part in (linear, networks, encoders, paper, race)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    options.add_argument("--threads", type=int, default=1)
    options.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options.add_argument("--store", type=Path, default=STORE)
    given = options.parse_args()
    for limit in (torch.set_num_threads, pa.set_cpu_count, threadpool_limits):
        limit(given.threads)
    task = load_task("sentimix_hinglish", given.mirror, None, given.store)
    inputs = samples(given.mirror)
    card = torch.cuda.get_device_name() if given.device == "cuda" else "no GPU"
    print(f"{given.threads} threads, {card};", {name: len(one) for name, one in inputs.items()})
    print("| Work | snasa | Peer | Its speed | Ratio |\n|---|---|---|---|---|")
    for name in given.parts:
        PARTS[name]()
