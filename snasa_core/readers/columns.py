"""The usual names of columns, and what a user asks of a file's columns."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from snasa_core.readers.options import ReadOptions, Source

_RATINGS = "rating ratings stars star starrating estrellas"
# For each role, groups of usual names, best first. Two columns from one group are ambiguous.
_USUAL = {
    "text": [
        "fulltext",
        "text texts texto पाठ टेक्स्ट వచనం",
        "tweettext reviewtext commenttext posttext messagetext reviewbody rawcontent sentimenttext",
        "tweet tweets review reviews sentence sentences comment comments content body message "
        "phrase feedback utterance tuit reseña comentario frase oración mensaje contenido opinión "
        "वाक्य समीक्षा ट्वीट टिप्पणी వాక్యం సమీక్ష",
        "post caption document",
        "评论 評論 评价 内容 文本 本文 レビュー コメント 리뷰 댓글 내용 ข้อความ รีวิว "
        "ความคิดเห็น teks ulasan komentar текст отзыв комментарий نص النص تعليق "
        "texte commentaire testo yorum metin",
        "textoriginal",
        "textdisplay",
    ],
    "label": [
        "label labels sentiment sentiments polarity sentimentlabel goldlabel etiqueta sentimiento "
        "polaridad लेबल भावना లేబుల్ భావం",
        "class klass clase target emotion",
        _RATINGS,
    ],
    "id": ["idstr", "tweetid statusid postid reviewid commentid sentenceid textid", "id", "uid"],
    "time": [
        "createdat",
        "timestamp datetime createdutc postedat publishedat tweetcreated",
        "date fecha reviewdate दिनांक तारीख తేదీ",
        "time",
    ],
    "lang": ["lang", "language idioma"],
}
# Names like content_hindi or airline_sentiment count when no usual name is present.
_TELLING_WORDS = {
    "text": {"text", "texto", "tweet", "review", "sentence", "comment", "content"},
    "label": {"label", "sentiment", "polarity"},
}
# With one of these words as well, as in review_date, a column only describes the texts or labels.
METADATA_WORDS = {
    "id", "date", "time", "url", "count", "length", "score", "confidence", "title", "type", "lang",
    "language", "author", "source", "no", "number", "predicted", "rating", "created", "location",
}  # fmt: skip


@dataclass(frozen=True)
class Request:
    """A file, and what is wanted of it."""

    source: Source
    # Whether to interpret labels and times. Scoring a file needs neither.
    labels: bool = True
    # Whether it is an error that an option names a column or sheet which the file lacks.
    strict_columns: bool = True
    # This is False for a file that holds only ids and labels.
    texts: bool = True
    # Whether a text that is written as Python writes bytes, like b'...', is decoded.
    decodes_bytes: bool = True

    @property
    def options(self) -> ReadOptions:
        return self.source.options

    @property
    def main_role(self) -> str:
        return "text" if self.texts else "label"

    @property
    def wants_own_labels(self) -> bool:
        """Whether it matters which column holds the labels."""
        return self.labels and not self.options.label

    @property
    def dotted_names(self) -> list[str]:
        """The columns that the options name by a path, like `post.record.text`."""
        names = "+".join(self.named(role) or "" for role in _USUAL).split("+")
        return [name for name in names if "." in name]

    def named(self, role: str) -> str | None:
        """The column that the user chose for a role. "none" means that no column has that role."""
        name = getattr(self.options, f"{role}_column", None)
        return "none" if name and key(name) == "none" else name


@lru_cache(4096)
def key(name: str) -> str:
    """A column name without its case, accents, spacing, or the (2) that marks a repeated name."""
    name = unicodedata.normalize("NFKD", re.sub(r" \(\d+\)$", "", name)).lower()
    return re.sub(r"[\s_.:*#'\"\ufeff\u200b\u0300-\u036f-]", "", name)


GROUPS = {role: [set(map(key, g.split())) for g in groups] for role, groups in _USUAL.items()}


def roles_named(names: Iterable[str], request: Request) -> set[str]:
    """The roles that these cells would name, taken as a header."""
    keys = {key(name) for name in names if len(name) < 200} - {""}
    roles = set()
    for role, groups in GROUPS.items():
        chosen = {key(name) for name in _chosen_names(role, request)}
        if any(keys & group for group in [*groups, chosen]):
            roles.add(role)
    return roles


def named_like(role: str, names: Collection[str], request: Request) -> Iterator[list[str]]:
    """The columns whose names suit the role, a group at a time, best first."""
    groups = GROUPS[role]
    if role == "label" and request.options.stars:
        groups = [set(_RATINGS.split()), {"score", "overall"}, *groups]
    for group in groups:
        yield [name for name in names if key(name) in group]
    # In review.stars the last part says what it is. A user.id, though, is not the row's id.
    if role in _TELLING_WORDS:
        for group in groups:
            yield [name for name in names if key(name.rpartition(".")[2]) in group]
        telling = [name for name in names if words_of(name) & _TELLING_WORDS[role]]
        yield [name for name in telling if not words_of(name) & METADATA_WORDS]


def time_columns(names: Iterable[str]) -> list[str]:
    """The columns with a usual name for times, best first."""
    return [name for group in GROUPS["time"] for name in names if key(name) in group]


def parts_of(column: str, names: Container[str]) -> list[str]:
    """The columns behind a name: `title+body` joins two, unless one is really called that."""
    return [column] if column in names else column.split("+")


def _chosen_names(role: str, request: Request) -> list[str]:
    name = request.named(role) or "none"
    # A number is a position in a table without a header.
    return [] if name == "none" or name.isdecimal() else [name, *name.split("+")]


def words_of(name: str) -> set[str]:
    """The words of a name like `review_text` or `reviewText`."""
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))
