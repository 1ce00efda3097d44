"""Tweets as X's APIs and its account archive give them, flattened and with whole texts.

The API now says `post` wherever it said `tweet`, and both spellings are read.
"""

import html
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from snasa_core.base.errors import SnasaError
from snasa_core.readers.columns import Request
from snasa_core.readers.formats.json_values import document_values, without_half_pairs
from snasa_core.readers.options import Source
from snasa_core.readers.times import TWITTER

# A JSON object with none of these keys needs nothing from this module.
KEYS = frozenset(
    {"id_str", "extended_tweet", "retweeted_status", "referenced_tweets", "note_tweet"}
    | {"edit_history_tweet_ids", "referenced_posts", "note_post", "edit_history_post_ids"}
)
# The archive's long posts are found by the second in which they were written.
type LongPosts = Mapping[int, list[str]]

_SECONDS_APART = 2
_COMPARED_CHARS = 30
# A reply's mentions and the links differ between a long post and its short form.
_NOT_COMPARED = re.compile(r"@\w+|https?://\S+|\W")
_NOTICES = {
    "delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning",
    "errors", "meta",
}  # fmt: skip


def notice(record: dict[str, Any]) -> str | None:
    """The kind of a message that a stream or a search sends between tweets."""
    if record and record.keys() <= _NOTICES:
        return "empty page" if "meta" in record else f"{next(iter(record))} notice"
    return None


def on_page(page: dict[str, Any]) -> Iterator[Any]:
    """The records under `data`: an API v2 page or stream line."""
    includes = _object(page, "includes")
    referenced = _objects(includes.get("tweets") or includes.get("posts"))
    included = {str(tweet.get("id")): tweet for tweet in referenced}
    records = page["data"] if isinstance(page["data"], list) else [page["data"]]
    for record in records:
        is_tweet = isinstance(record, dict) and not KEYS.isdisjoint(record)
        yield flatten(record, included, {}) if is_tweet else record


def flatten(
    tweet: dict[str, Any], included: Mapping[str, dict[str, Any]], long_posts: LongPosts
) -> dict[str, Any]:
    """The tweet's plain fields. A retweet keeps its own id and takes the original's text."""
    original = _object(tweet, "retweeted_status")
    for reference in _objects(tweet.get("referenced_tweets") or tweet.get("referenced_posts")):
        if reference.get("type") == "retweeted":
            # Flattened rows hold the original in the reference itself.
            original = included.get(str(reference.get("id")), reference)
    flat = {name: value for name, value in tweet.items() if not isinstance(value, dict | list)}
    if "id_str" in flat:
        flat["id"] = flat.pop("id_str")
    text = _text(original) or _text(tweet)
    if text:
        flat.pop("full_text", None)
        flat["text"] = _whole(text, tweet, long_posts) if long_posts else text
    author = _object(tweet, "user").get("screen_name") or _object(tweet, "author").get("username")
    return {"author": author} | flat if author else flat


def long_posts(request: Request) -> LongPosts:
    """The texts in the archive's `note-tweet.js`, which has no ids of the tweets they belong to."""
    found: dict[int, list[str]] = {}
    surroundings = request.source.surroundings
    for path in surroundings.long_posts if surroundings else ():
        try:
            for _, value in document_values(Source(path)):
                note = from_json(without_half_pairs(value))["noteTweet"]
                second = int(datetime.fromisoformat(note["createdAt"]).timestamp())
                found.setdefault(second, []).append(str(note["core"]["text"]))
        except (SnasaError, ValueError, KeyError, TypeError) as error:
            raise SnasaError(
                f"has its long posts in {path.name}, which cannot be read ({error}). "
                "Take that file from the archive again, or remove it."
            ) from error
    return found


def _whole(text: Any, tweet: dict[str, Any], long_posts: LongPosts) -> Any:
    """The long post of the same moment that starts with the same words, or else the text."""

    def opening(post: str) -> str:
        return _NOT_COMPARED.sub("", html.unescape(post))[:_COMPARED_CHARS]

    try:
        second = int(datetime.strptime(tweet["created_at"], TWITTER).timestamp())
    except (KeyError, TypeError, ValueError):
        return text
    for near in range(second - _SECONDS_APART, second + _SECONDS_APART + 1):
        for post in long_posts.get(near, []):
            start = opening(str(text))
            if start and opening(post).startswith(start):
                return post
    return text


def _text(tweet: dict[str, Any]) -> Any:
    return (
        _object(tweet, "note_tweet").get("text")
        or _object(tweet, "note_post").get("text")
        or _object(tweet, "extended_tweet").get("full_text")
        or tweet.get("full_text")
        or tweet.get("text")
    )


def _object(record: dict[str, Any], name: str) -> dict[str, Any]:
    value = record.get(name)
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
