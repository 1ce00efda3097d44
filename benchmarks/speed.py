"""snasa against its peers: raw text in, result out, in one process with the same threads.

python benchmarks/speed.py [--from DIR] [--threads N] [--device cuda] [PART ...]

Nothing keeps a word from one call to the next, so every call starts cold; the only warm-up is on a
few texts, to load the libraries. With one thread on a CPU, times are the processor's, which other
work on the machine changes little. Otherwise they are the clock's.
"""

import tempfile
import time
from functools import cache, partial
from pathlib import Path

import encoder_peers
import fastest_fasttext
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
from snasa_core.models.portable.conversion import made_portable
from snasa_core.models.storage import model_files
from snasa_core.settings.kinds import DEFAULT_ENCODER
from snasa_core.text.prose import as_prose

# Each sort of text is scored by models that were trained on texts like it.
TRAINED_ON = {
    "tweets": "sentimix_hinglish",
    "emoji-heavy tweets": "sentimix_hinglish",
    "Hindi": "iitp_product_midas",
    "Telugu": "actsa",
}
FEW_LABELS = 500  # With so few, `linear` also runs the ready model.
ROUNDS = 3


def seconds(work):
    on_one_core = given.threads == 1 and given.device == "cpu"
    clock = time.process_time if on_one_core else time.perf_counter
    start = clock()
    work()
    return clock() - start


def rates(systems, texts, rounds=1):
    """Each one's texts a second, at its best. They take turns, so that all meet the same load."""
    best = dict.fromkeys(systems, np.inf)
    for predict in systems.values():
        predict(texts[:8])
    for _ in range(rounds):
        for name, predict in systems.items():
            best[name] = min(best[name], seconds(partial(predict, texts)))
    return {name: len(texts) / spent for name, spent in best.items()}


def rate(predict, texts):
    return rates({"it": predict}, texts)["it"]


@cache
def task_of(corpus):
    return load_task(corpus, given.mirror, None, given.store)


@cache
def loaded(kind, encoder=None, corpus="sentimix_hinglish", labels=None):
    """As users get it: saved, and loaded again."""
    rows = task_of(corpus).within(labels or 1, 0)
    training = {"device": given.device}
    untuned = {"model": encoder, "tuning_minutes": 0}  # Tuning changes nothing of its speed.
    model = ours(rows, 0, helped=False, kind=kind, encoder=untuned, training=training)
    with tempfile.TemporaryDirectory() as folder:
        export_files(Path(folder), model_files(made_portable(model)).items())
        return snasa_core.load(folder, given.device)


@cache
def fastest_peer(corpus, characters, sort):
    """Its description and its `predict`, of the settings that score nearly as well as the best."""
    trained = task_of(corpus)
    fitted = {
        fastest_fasttext.described(settings): fastest_fasttext.fit(trained, settings)
        for settings in fastest_fasttext.contenders(trained, given.store, characters)
    }
    found = rates(fitted, inputs[sort][:10_000], ROUNDS)
    name = max(found, key=found.get)
    return name, fitted[name]


def scoring():
    """`linear` races the fastest fastText, and `blend` the fastest with character n-grams."""
    for sort, corpus in TRAINED_ON.items():
        any_name, any_peer = fastest_peer(corpus, False, sort)
        ngram_name, ngram_peer = fastest_peer(corpus, True, sort)
        few = f"`linear` from {FEW_LABELS} labels"
        races_run = {
            "`linear`": (loaded("linear", corpus=corpus), any_name),
            few: (loaded("linear", corpus=corpus, labels=FEW_LABELS), any_name),
            "`blend`": (loaded("blend", corpus=corpus), ngram_name),
        }
        systems = {name: model.predict for name, (model, _) in races_run.items()}
        found = rates(systems | {any_name: any_peer, ngram_name: ngram_peer}, inputs[sort], ROUNDS)
        for name, (_, peer) in races_run.items():
            show(f"{name} scores {sort}", found[name], peer, found[peer], "/s")
    if given.device == "cuda":
        model, texts = textbook.Textbook(task.train.text, "cuda"), inputs["tweets"]
        theirs = rate(lambda some: model.vectors(model.encode(some)), texts)
        own = rate(loaded("snasa").predict, texts)
        show("`snasa` scores tweets", own, "textbook", theirs, "/s")


def training():
    ours(task.within(FEW_LABELS, 0), 0, helped=False, kind="linear")  # This loads the libraries.
    own = seconds(lambda: ours(task, 0, helped=False, kind="linear"))
    theirs = seconds(lambda: peers.tfidf_pipeline().fit(task.train.text, task.train.label))
    show("`linear` trains, choosing its C", own, "TF-IDF, one C", theirs, "s")


def encoders():
    """An encoder's speed owes nothing to its labels, so it gets few.

    The peer is faster without links and mentions, so they are taken out before its clock starts.
    """
    for name, size in ((MINILM, 600), (DEFAULT_ENCODER, 200)):
        texts = inputs["tweets"][:size]
        prose = as_prose(pa.array(texts)).to_pylist()
        model = loaded("encoder", name, labels=100)
        running = partial(
            encoder_peers.running, name=name, store=given.store, threads=given.threads
        )
        # A few texts are enough to find its fastest backend.
        trials = {}
        for backend in encoder_peers.BACKENDS:
            with running(backend) as peer_seconds:
                trials[backend] = 24 / peer_seconds(prose[:24], 4)
        print("Its texts a second:", {one: round(found, 1) for one, found in trials.items()})
        backend = max(trials, key=trials.get)
        with running(backend) as peer_seconds:
            batch_size = min((1, 8, 32), key=partial(peer_seconds, prose))
            own = theirs = 0
            for _ in range(ROUNDS):
                own = max(own, rate(model.predict, texts))
                theirs = max(theirs, size / peer_seconds(prose, batch_size))
        peer = f"sentence-transformers, {backend}, batches of {batch_size}"
        show(f"`encoder` scores, {Path(name).name}", own, peer, theirs, "/s")


def paper():
    """One whole epoch of ours; the textbook's steps are all alike, so 40 of them will do."""
    theirs = next(textbook.epochs(task, given.device, steps=40))[1]
    races.pairs(task, given.device, theirs, epochs=1)


def race():
    races.race(task, given.device, races.textbook_history(task, given.device))


PARTS = {part.__name__: part for part in (scoring, training, encoders, paper, race)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    options.add_argument("--threads", type=int, default=1)
    options.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options.add_argument("--store", type=Path, default=STORE)
    given = options.parse_args()
    for limit in (torch.set_num_threads, pa.set_cpu_count, threadpool_limits):
        limit(given.threads)
    task = task_of("sentimix_hinglish")
    inputs = samples(given.mirror)
    card = torch.cuda.get_device_name() if given.device == "cuda" else "no GPU"
    print(f"{given.threads} threads, {card};", {name: len(one) for name, one in inputs.items()})
    print("| Work | snasa | Peer | Its speed | Ratio |\n|---|---|---|---|---|")
    for name in given.parts:
        PARTS[name]()
