"""Public corpora that can be fetched by name. Their locations are pinned in catalogue.tsv."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from snasa_core.base.errors import SnasaError
from snasa_core.catalogue import emoji_corpora
from snasa_core.catalogue import files as catalogue_files
from snasa_core.catalogue.download import obtain, pins
from snasa_core.readers.labels import THREE_CLASSES
from snasa_core.readers.options import ReadOptions, Source, Split


@dataclass(frozen=True)
class Part:
    """A file, and the one with its labels, by their paths inside the entry's folder."""

    file: str
    split: Split = "train"
    labels: str | None = None


@dataclass(frozen=True)
class Entry:
    language: str
    description: str
    credit: str
    terms: str
    folder: str
    parts: list[Part]
    options: ReadOptions = field(default_factory=ReadOptions)
    # False for a corpus that only helps other corpora's models.
    labelled: bool = True
    # Makes one file of records out of the parts, where they cannot be read as they are.
    convert: Callable[..., Iterator[emoji_corpora.Record]] | None = None
    # Does the same for each part by itself, so that the parts keep their splits.
    convert_each: Callable[[Path], Iterator[emoji_corpora.Record]] | None = None


_NO_TERMS = "No licence is stated. Ask its authors before any use beyond research."
_SENTIMIX = "SemEval-2020 Task 9, SentiMix (Patwa et al. 2020)"
_FOUR = ["very_negative", "negative", "positive", "very_positive"]
_SEMEVAL = (
    "2013dev 2013test 2013train 2014sarcasm 2014test 2015test 2015train "
    "2016dev 2016devtest 2016test 2016train"
)
_CRITICS = ["Dennis+Schwartz", "James+Berardinelli", "Scott+Renshaw", "Steve+Rhodes"]
_COUNTRIES = ["cr", "es", "mx", "pe", "uy"]


def _numbered(classes: list[str]) -> ReadOptions:
    return ReadOptions(label_map={str(number): name for number, name in enumerate(classes)})


def _umsab(language: str, folder: str, description: str) -> Entry:
    splits: dict[str, Split] = {"train": "train", "val": "dev", "test": "test"}
    return Entry(
        language,
        description,
        "UMSAB (Barbieri et al. 2022)",
        "Apache-2.0; the terms of its sources apply.",
        f"umsab/{folder}",
        [Part(f"{name}_text.txt", split, f"{name}_labels.txt") for name, split in splits.items()],
        _numbered(THREE_CLASSES),
    )


def _dravidian(language: str, name: str, rows: str) -> Entry:
    labels = {"unknown_state": "neutral", "Mixed_feelings": "drop", f"not-{name}": "drop"}
    return Entry(
        language,
        f"{rows} {name}-English YouTube comments; mixed feelings and other languages are dropped",
        "DravidianCodeMix (Chakravarthi et al.)",
        "CC BY 4.0, according to a second-hand source.",
        f"dravidiancodemix/{name.lower()}",
        [Part("train.csv"), Part("dev.csv", "dev"), Part("test.csv", "test")],
        ReadOptions(label_map=labels),
        convert_each=catalogue_files.dravidian,
    )


def _pang_lee(classes: list[str]) -> Entry:
    count = len(classes)
    return Entry(
        "en",
        f"5,006 long movie reviews in {count} classes",
        "Scale dataset v1.0 (Pang and Lee 2005)",
        _NO_TERMS,
        "pang_lee_scale/scaledata",
        [Part(f"{by}/subj.{by}", labels=f"{by}/label.{count}class.{by}") for by in _CRITICS],
        _numbered(classes),
    )


CATALOGUE: dict[str, Entry] = {
    "sentimix_hinglish": Entry(
        "hi-en",
        "20,000 Hindi-English tweets with language tags",
        _SENTIMIX,
        _NO_TERMS,
        "sentimix_hinglish",
        [
            Part("Hinglish_train_14k_split_conll.txt"),
            Part("Hinglish_dev_3k_split_conll.txt", "dev"),
            Part("Hinglish_test_unalbelled_conll_updated.txt", "test", "Hinglish_test_labels.txt"),
        ],
    ),
    "sentimix_spanglish": Entry(
        "es-en",
        "15,000 Spanish-English tweets with language tags",
        _SENTIMIX,
        _NO_TERMS,
        "sentimix_spanglish",
        [Part("Spanglish_train.conll"), Part("Spanglish_dev.conll", "dev")],
    ),
    "actsa": Entry(
        "te",
        "5,410 sentences of Telugu news",
        "ACTSA (Mukku and Mamidi 2017)",
        _NO_TERMS,
        "actsa",
        [Part("ACTSA_telugu_polarity_annotated_UTF.txt")],
    ),
    "cmtet": Entry(
        "te-en",
        "19,868 Telugu-English texts with language tags",
        "CMTET (Kusampudi et al. 2021)",
        _NO_TERMS,
        "cmtet",
        [Part("codemix_sentiment_data.txt")],
    ),
    "semeval2017_4a": Entry(
        "en",
        "62,618 English tweets",
        "SemEval-2017 Task 4A (Rosenthal et al. 2017) and its earlier editions",
        _NO_TERMS,
        "semeval2017_4a",
        [
            *(Part(f"twitter-{name}-A.tsv") for name in _SEMEVAL.split()),
            Part("SemEval2017-task4-test.subtask-A.english.txt", "test"),
        ],
    ),
    "intertass2019": Entry(
        "es",
        "7,265 Spanish tweets from five countries",
        "InterTASS (TASS 2019)",
        _NO_TERMS,
        "intertass2019",
        [
            *(Part(f"{code}/intertass_{code}_train.xml") for code in _COUNTRIES),
            *(Part(f"{c}/intertass_{c}_dev.xml", "dev") for c in _COUNTRIES if c != "mx"),
            Part("mx/intertass_es_dev.xml", "dev"),
        ],
    ),
    "umsab_spanish": _umsab("es", "spanish", "3,033 Spanish tweets"),
    "umsab_hindi": _umsab("hi-en", "hindi", "3,033 texts in romanized Hindi and English"),
    "umsab_arabic": _umsab("ar", "arabic", "3,033 Arabic tweets"),
    "umsab_french": _umsab("fr", "french", "3,033 French tweets"),
    "umsab_german": _umsab("de", "german", "3,033 German tweets"),
    "umsab_italian": _umsab("it", "italian", "3,033 Italian tweets"),
    "umsab_portuguese": _umsab("pt", "portuguese", "3,033 Portuguese tweets"),
    "dravidian_tamil": _dravidian("ta-en", "Tamil", "44,020"),
    "dravidian_kannada": _dravidian("kn-en", "Kannada", "7,670"),
    "roman_urdu": Entry(
        "ur-en",
        "20,115 texts in romanized Urdu",
        "Roman Urdu Data Set (compiled by Zareen Sharf)",
        "Its repository is GPL-3.0.",
        "roman_urdu",
        [Part("roman_urdu.csv")],
        ReadOptions(label_map={"Neative": "negative"}),
        convert_each=catalogue_files.roman_urdu,
    ),
    "wisesight": Entry(
        "th",
        "26,162 Thai posts from social media",
        "Wisesight Sentiment Corpus (Suriyawongkul et al. 2019)",
        "CC0-1.0.",
        "wisesight",
        [Part("neg.txt"), Part("neu.txt"), Part("pos.txt")],
        convert_each=catalogue_files.wisesight,
    ),
    "waimai": Entry(
        "zh",
        "11,987 Chinese reviews of food deliveries, negative or positive",
        "waimai_10k (SophonPlus/ChineseNlpCorpus)",
        _NO_TERMS,
        "waimai",
        [Part("waimai_10k.csv")],
        _numbered(["negative", "positive"]),
    ),
    "pang_lee_scale": _pang_lee(THREE_CLASSES),
    "pang_lee_scale_4class": _pang_lee(_FOUR),
    "hindi_amazon_hsac": Entry(
        "hi",
        "4,411 Hindi product reviews, which read as machine-translated",
        "HSAC (Pal and Khemchandani)",
        _NO_TERMS,
        "hindi_amazon_hsac",
        [Part("train.xlsx"), Part("test.xlsx", "test")],
        ReadOptions(text_column="title_hindi+content_hindi"),
    ),
    "iitp_product_midas": Entry(
        "hi",
        "5,411 sentences of Hindi product reviews; those labelled conflict are dropped",
        "Akhtar et al., IIT Patna; as published by Uppal et al. 2020",
        "Research use. Get it from its own repository and do not pass it on.",
        "iitp_product_midas",
        # Split afresh: the published test set has only 19 negative rows.
        [Part(f"PR_{name}_data.tsv") for name in ("train", "dev", "test")],
        ReadOptions(label_map={"conflict": "drop"}),
    ),
    "spanish_emo50k": Entry(
        "es",
        "50,000 unlabelled Spanish tweets, each with one of 64 emoji",
        "GitHub user sadit",
        "Its repository is Apache-2.0.",
        "spanish_emo50k",
        [Part("emo50k.json.gz")],
        labelled=False,
        convert=emoji_corpora.emo50k,
    ),
    "tweeteval_emoji": Entry(
        "en",
        "95,000 unlabelled English tweets, each with one of 20 emoji, none sad or angry",
        "TweetEval (Barbieri et al. 2018, 2020)",
        "The terms of its sources apply.",
        "tweeteval_emoji",
        [
            Part("mapping.txt"),
            Part("train_text.txt", labels="train_labels.txt"),
            Part("test_text.txt", labels="test_labels.txt"),
        ],
        labelled=False,
        convert=emoji_corpora.tweeteval,
    ),
    "emoji_sentiment_ranking": Entry(
        "und",
        "969 emoji and symbols, each with the commonest class of the tweets that held it",
        "Emoji Sentiment Ranking (Kralj Novak et al. 2015)",
        "CC BY-SA 4.0, according to a second-hand source.",
        "emoji_sentiment_ranking",
        [Part("Emoji_Sentiment_Data_v1.0.csv")],
        labelled=False,
        convert=emoji_corpora.ranking,
    ),
}


def gather(name: str, folder: Path, mirror: Path | None = None) -> list[Source]:
    """Put a corpus's files into `folder`, from `mirror` if given, and say how to read them."""
    if name not in CATALOGUE:
        raise SnasaError(f"The catalogue has no {name!r}. Choose from: {', '.join(CATALOGUE)}.")
    entry = CATALOGUE[name]
    folder.mkdir(parents=True, exist_ok=True)
    files = [file for part in entry.parts for file in (part.file, part.labels) if file]
    paths = {file: folder / file.replace("/", "_") for file in files}
    for file, path in paths.items():
        obtain(pins()[f"{entry.folder}/{file}"], path, mirror)

    if entry.convert:
        return [Source(_written(entry.convert(*paths.values()), folder / f"{name}.jsonl"))]
    if entry.convert_each:
        paths = {
            file: _written(entry.convert_each(path), path.with_suffix(".jsonl"))
            for file, path in paths.items()
        }
    return [
        Source(paths[part.file], entry.options, paths.get(part.labels or ""), part.split)
        for part in entry.parts
    ]


def _written(records: Iterator[emoji_corpora.Record], path: Path) -> Path:
    lines = (json.dumps(record, ensure_ascii=False) for record in records)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path
