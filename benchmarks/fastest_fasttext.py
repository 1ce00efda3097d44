"""The fastText settings that a race may use: those within a point of the best on dev rows."""

import itertools
import json
from contextlib import suppress

import peers

MARGIN = 0.01  # of macro-F1
NGRAMS = [(0, 0), (3, 3), (3, 5), (2, 5)]  # of characters: the shortest and the longest
RATES = (0.1, 0.3, 1.0)
SMALL = {"dim": 10, "bucket": 200_000}
LARGE = {"dim": 32, "bucket": 500_000}


def fit(task, settings):
    rest = dict(settings)
    prepare = peers.lowered if rest.pop("lowered") else peers.as_written
    return peers.fit_fasttext(task.train, 0, prepare, **rest)


def search(task):
    """Settings with their dev scores. The rate is tuned once for each choice of features."""

    def scored(candidates):
        for settings in candidates:
            with suppress(RuntimeError):
                yield peers.dev_score(task, fit(task, settings)), settings

    epochs = 5 if len(task.train) > 10_000 else 20
    for (shortest, longest), words in itertools.product(NGRAMS, (1, 2)):
        features = {"minn": shortest, "maxn": longest, "wordNgrams": words, "lowered": True}
        tuned = scored(features | SMALL | {"epoch": epochs, "lr": rate} for rate in RATES)
        score, best = max(tuned, key=lambda found: found[0])
        yield score, best
        yield from scored([best | {"lowered": False}, best | LARGE])


def contenders(task, store, characters):
    """With `characters`, the best and its contenders are only of those with character n-grams."""
    file = store / f"fasttext.{task.name}.json"
    if not file.exists():
        file.write_text(json.dumps(list(search(task))))
    found = [one for one in json.loads(file.read_text()) if one[1]["maxn"] or not characters]
    best = max(score for score, _ in found)
    return [settings for score, settings in found if score >= best - MARGIN]


def described(settings):
    parts = ["word bigrams" if settings["wordNgrams"] > 1 else "words"]
    if settings["maxn"]:
        parts.append(f"{settings['minn']}- to {settings['maxn']}-grams")
    parts.append(f"{settings['dim']} dimensions")
    if settings["lowered"]:
        parts.append("lower case")
    return f"fastText: {', '.join(parts)}"
