"""How many posts of a mixed stream go to their own corpus's model, or else to the ready one."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import STORE, parser, public_rows
from tasks import CORPORA, ENGLISH, OTHER_LANGUAGES, load_task

import snasa_core
from snasa_core.catalogue.corpora import CATALOGUE
from snasa_core.models.model import Model
from snasa_core.models.routing import Router

LABELS = 500
MOST_POSTS = 500  # of each corpus
HINGLISH, HINDI, OTHER_HINDI = "sentimix_hinglish", "iitp_product_midas", "hindi_amazon_hsac"
STREAMS = [
    [HINGLISH, "cmtet", ENGLISH, HINDI, "actsa", "umsab_spanish"],
    [HINGLISH, "cmtet", HINDI, OTHER_HINDI, "actsa", "umsab_spanish"],
    [HINGLISH, "cmtet", "roman_urdu", HINDI, "actsa", "umsab_spanish"],
    [HINGLISH, "cmtet", "roman_urdu", ENGLISH, HINDI, OTHER_HINDI],
    [
        "dravidian_tamil",
        "dravidian_kannada",
        "umsab_italian",
        "umsab_french",
        "wisesight",
        "waimai",
    ],
]
# Posts of these are not counted among the rest, since a model of a neighbour may well suit them.
NEIGHBOURED = {
    "roman_urdu": {HINGLISH},
    OTHER_HINDI: {HINDI},
    ENGLISH: {HINGLISH, "dravidian_tamil"},
}


def rows_of(name: str, mirror: Path | None, store: Path) -> dict[str, pd.DataFrame]:
    """The rows to fit on, and the `dev` and `test` rows to route."""
    if name in (ENGLISH, OTHER_HINDI):
        train, test = (public_rows(name, mirror, split).to_pandas() for split in ("train", "test"))
        train = train.drop_duplicates("text")
        dev = train.sample(MOST_POSTS, random_state=0)
        parts = {
            "train": train.drop(dev.index),
            "dev": dev,
            "test": test[~test.text.isin(train.text)],
        }
    else:
        task = load_task(name, mirror, None, store)
        parts = {"train": task.train, "dev": task.dev, "test": task.test}
    sizes = {"train": LABELS, "dev": MOST_POSTS, "test": MOST_POSTS}
    return {
        part: rows.sample(frac=1, random_state=0)[: sizes[part]] for part, rows in parts.items()
    }


def model_of(name: str, rows: pd.DataFrame, store: Path) -> Model:
    folder = store / f"{name}.routing"
    if not folder.exists():
        classifier = snasa_core.SentimentClassifier(CATALOGUE[name].language, kind="linear")
        classifier.fit(rows.text, rows.label).save(folder)
    return snasa_core.load(folder)


def restyled(text: str) -> str:
    """The text without the habits of its source: mentions, links, case, and spaces before stops."""
    plain = re.sub(r"@ ?\w+( _ \w+)*|https? ?:?// ?t ?\. ?co ?/ ?\w+|http\S*|\bRT\b|…", "", text)
    plain = re.sub(r" +([.,!?।])", r"\1", plain)
    return " ".join(plain.lower().split()) or text


def hits(router: Router, texts: pd.Series, model: str) -> np.ndarray:
    chosen, _ = router.route(texts)
    return chosen == list(router.models).index(model)


def show(router: Router, stream: list[str], posts: dict[str, pd.Series]) -> None:
    """A row of the table in docs/routing.md."""
    plain = [replace(candidate, profile=None) for candidate in router.candidates]
    without_profiles = replace(router, candidates=plain)
    own = {name: hits(router, posts[name], name) for name in stream}
    others = [name for name in posts if NEIGHBOURED.get(name, set()).isdisjoint(stream)]
    rest = {name: hits(router, posts[name], "ready") for name in others if name not in stream}
    columns = [
        list(own.values()),
        [hits(without_profiles, posts[name], name) for name in stream],
        [hits(router, posts[name].map(restyled), name) for name in stream],
        list(rest.values()),
    ]
    each = ", ".join(f"`{name}` {100 * right.mean():.1f}" for name, right in own.items())
    weakest = min(rest, key=lambda name: rest[name].mean())
    shares = " | ".join(map(share, columns))
    print(f"| {each} | {shares} | `{weakest}` {100 * rest[weakest].mean():.1f} |", flush=True)


def share(parts: list[np.ndarray]) -> str:
    right = np.concatenate(parts)
    return f"{100 * right.mean():.1f} of {len(right):,}"


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("part", choices=["dev", "test"])
    options.add_argument("--store", type=Path, default=STORE)
    given = options.parse_args()
    corpora = [*CORPORA, *OTHER_LANGUAGES, ENGLISH, OTHER_HINDI]
    rows = {name: rows_of(name, given.mirror, given.store) for name in corpora}
    posts = {name: parts[given.part].text for name, parts in rows.items()}
    for stream in STREAMS:
        models = {name: model_of(name, rows[name]["train"], given.store) for name in stream}
        show(Router.of(models), stream, posts)
