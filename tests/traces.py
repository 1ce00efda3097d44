"""One person's posts among others, and a search for them that shares no code with the product."""

import gzip
import io
import zipfile

import pyarrow.parquet as pq

AUTHOR = "zebulon_k"
THEIRS = [
    f"the Quixotic {thing} was {verdict}, and I will tell the whole street about it {number}"
    for number, (thing, verdict) in enumerate(
        (thing, verdict)
        for thing in ("phone", "film", "hotel", "bus", "soup", "book")
        for verdict in ("awful", "lovely", "there")
    )
]
_LABELS = ["negative", "positive", "neutral"]
_WORDS = [AUTHOR, "quixotic"]


def posts(others):
    """Theirs are spread among the other rows, and some come first, where previews show them."""
    rows = [
        {"author": f"user{number % 7}", "text": row["text"], "label": row["label"]}
        for number, row in enumerate(others)
    ]
    for number, text in enumerate(THEIRS):
        rows.insert(number**2 + 20 * (number > 14), own(text, _LABELS[number % 3]))
    return rows


def own(text, label):
    return {"author": AUTHOR, "text": text, "label": label}


def has_trace(content):
    """It looks at the bytes as they are, and inside Parquet, zip and gzip."""
    lower = content.lower()
    if any(word.encode(code) in lower for word in _WORDS for code in ("utf-8", "utf-16-le")):
        return True
    if content.startswith(b"PAR1"):
        return has_trace(repr(pq.read_table(io.BytesIO(content)).to_pylist()).encode())
    if content.startswith(b"\x1f\x8b"):
        return has_trace(gzip.decompress(content))
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return any(has_trace(archive.read(name)) for name in archive.namelist())
    return False


def with_traces(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [
        str(path) for path in files if has_trace(path.name.encode()) or has_trace(path.read_bytes())
    ]
