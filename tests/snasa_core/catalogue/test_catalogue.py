import hashlib
import re
import threading
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow.compute as pc
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.catalogue import corpora as catalogue
from snasa_core.catalogue import download
from snasa_core.catalogue.corpora import CATALOGUE, gather
from snasa_core.readers.reading import read

CORPORA = Path(__file__).parents[4] / "shared" / "corpora"
PUBLISHED_ROWS = {
    "sentimix_hinglish": {"train": 14_000, "dev": 3_000, "test": 3_000},
    "sentimix_spanglish": {"train": 12_002, "dev": 2_998},
    "actsa": {"train": 5_410},
    "cmtet": {"train": 19_868},
    "semeval2017_4a": {"train": 50_334, "test": 12_284},
    "intertass2019": {"train": 4_800, "dev": 2_465},
    "umsab_spanish": {"train": 1_839, "dev": 324, "test": 870},
    "umsab_hindi": {"train": 1_839, "dev": 324, "test": 870},
    **{
        f"umsab_{language}": {"train": 1_839, "dev": 324, "test": 870}
        for language in ("arabic", "french", "german", "italian", "portuguese")
    },
    "dravidian_tamil": {"train": 35_220, "dev": 4_398, "test": 4_402},
    "dravidian_kannada": {"train": 6_135, "dev": 767, "test": 768},
    "roman_urdu": {"train": 20_115},
    "wisesight": {"train": 26_162},
    "waimai": {"train": 11_987},
    "pang_lee_scale": {"train": 5_006},
    "pang_lee_scale_4class": {"train": 5_006},
    "hindi_amazon_hsac": {"train": 3_527, "test": 884},
    "iitp_product_midas": {"train": 5_411},
    "spanish_emo50k": {"train": 50_000},
    "tweeteval_emoji": {"train": 95_000},
    "emoji_sentiment_ranking": {"train": 969},
}
CONTENT = "+1   చాలా బాగుంది\n-1   బాగా లేదు\n".encode()


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_file_is_pinned_and_can_lie_in_one_folder(name):
    entry = CATALOGUE[name]
    files = [file for part in entry.parts for file in (part.file, part.labels) if file]
    assert re.fullmatch(r"[a-z0-9_]+", name)
    assert {f"{entry.folder}/{file}" for file in files} <= download.pins().keys()
    assert len({file.replace("/", "_").lower() for file in files}) == len(files)


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOGUE)
def test_public_corpora_have_their_published_rows(name, tmp_path):
    entry = CATALOGUE[name]
    if not (CORPORA / entry.folder).is_dir():
        pytest.skip("no local copy of this corpus")
    rows, labels = Counter(), set()
    for source in gather(name, tmp_path, CORPORA):
        for batch in read(source).batches():
            kept = batch.filter(pc.invert(batch["dropped"]))
            assert kept["problem"].null_count == len(kept)
            assert not (entry.labelled and kept["label"].null_count)
            rows[source.split] += len(batch)
            labels.update(kept["label"].drop_null().to_pylist())
    assert rows == PUBLISHED_ROWS[name]
    classes = {"pang_lee_scale_4class": 4, "waimai": 2, "spanish_emo50k": 0, "tweeteval_emoji": 0}
    assert len(labels) == classes.get(name, 3)


def test_a_dravidian_text_may_hold_the_separators(saved):
    file = saved('nice ;-) film;Positive;\n"wait\tand see\tunknown_state\t\n')
    assert list(CATALOGUE["dravidian_tamil"].convert_each(file)) == [
        {"text": "nice ;-) film", "label": "Positive"},
        {"text": '"wait\tand see', "label": "unknown_state"},
    ]


def test_emoji_corpora_become_texts(saved):
    files = [saved("0\t😍\tname\t\n", "m"), saved("so good \ufe0f \n", "t"), saved("0\n", "l")]
    assert list(CATALOGUE["tweeteval_emoji"].convert(*files)) == [{"text": "so good 😍"}]
    table = saved("Emoji,Negative,Neutral,Positive\n😡,9,1,2\n😐,4,4,1\n🦄,0,0,1\n")
    ranking = CATALOGUE["emoji_sentiment_ranking"].convert(table)
    assert [row["label"] for row in ranking] == ["negative", None, None]


@pytest.fixture
def made_up_actsa(monkeypatch):
    """The catalogue's ACTSA, pinned to a made-up file."""
    pin = next(pin for pin in download.pins().values() if pin.file.startswith("actsa/"))
    pin = replace(pin, upstream_path="a+b/c.txt", sha256=hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(catalogue, "pins", lambda: {pin.file: pin})
    return pin


@pytest.fixture
def server(monkeypatch):
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            host.paths.append(self.path)
            body = CONTENT[::-1] if host.fault == "other content" else CONTENT
            self.send_response(404 if host.fault == "missing" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if host.fault == "stalled":
                finished.wait()
            else:
                self.wfile.write(body[:5] if host.fault == "cut short" else body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        host.paths, host.fault = [], None
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{host.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield host
        finished.set()
        host.shutdown()


def test_download(server, made_up_actsa, tmp_path, rows_in):
    [source] = gather("actsa", tmp_path)
    assert server.paths == [f"/{made_up_actsa.github_repo}/{made_up_actsa.commit}/a%2Bb/c.txt"]
    assert rows_in(source.path, "label") == ["positive", "negative"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing", "HTTP 404.*--from"),
        ("other content", "SHA-256"),
        ("cut short", "could not be downloaded"),
        ("stalled", "could not be downloaded"),
    ],
)
def test_a_failed_download_leaves_nothing(
    fault, message, server, made_up_actsa, tmp_path, monkeypatch
):
    server.fault = fault
    if fault == "stalled":
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(SnasaError, match=message):
        gather("actsa", tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_local_folder_is_checked_too(server, made_up_actsa, tmp_path):
    mirror, out = tmp_path / "mirror", tmp_path / "out"
    with pytest.raises(SnasaError, match="leave out --from"):
        gather("actsa", out, mirror)
    (copy := mirror / made_up_actsa.file).parent.mkdir(parents=True)
    copy.write_bytes(CONTENT)
    assert gather("actsa", out, mirror) == gather("actsa", out, copy.parent)
    copy.write_bytes(CONTENT + b"\n")
    with pytest.raises(SnasaError, match="not the published file"):
        gather("actsa", out, mirror)
    assert not server.paths


def test_a_corpus_two_folders_deep_is_found_from_its_own_folder(tmp_path):
    (tmp_path / "val_text.txt").write_bytes(CONTENT)
    pin = download.Pin("umsab/hindi/val_text.txt", "", "", "", hashlib.sha256(CONTENT).hexdigest())
    download.obtain(pin, tmp_path / "copy", tmp_path)
    assert (tmp_path / "copy").read_bytes() == CONTENT


def test_an_unknown_name_lists_the_known(tmp_path):
    with pytest.raises(SnasaError, match="umsab_spanish, umsab_hindi"):
        gather("umsab", tmp_path)
