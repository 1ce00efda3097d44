"""Tweets as Twitter's APIs and its account archive give them, flattened and with whole texts."""

from collections.abc import Iterator, Mapping
from typing import Any

# A JSON object with none of these keys needs nothing from this module.
KEYS = frozenset(
    {"id_str", "extended_tweet", "retweeted_status", "referenced_tweets", "note_tweet"}
    | {"edit_history_tweet_ids"}
)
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
    referenced = _objects(_object(page, "includes").get("tweets"))
    included = {str(tweet.get("id")): tweet for tweet in referenced}
    records = page["data"] if isinstance(page["data"], list) else [page["data"]]
    for record in records:
        is_tweet = isinstance(record, dict) and not KEYS.isdisjoint(record)
        yield flatten(record, included) if is_tweet else record


def flatten(tweet: dict[str, Any], included: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """The tweet's plain fields. A retweet keeps its own id and takes the original's text."""
    original = _object(tweet, "retweeted_status")
    for reference in _objects(tweet.get("referenced_tweets")):
        if reference.get("type") == "retweeted":
            # Flattened rows hold the original in the reference itself.
            original = included.get(str(reference.get("id")), reference)
    flat = {name: value for name, value in tweet.items() if not isinstance(value, dict | list)}
    if "id_str" in flat:
        flat["id"] = flat.pop("id_str")
    text = _text(original) or _text(tweet)
    if text:
        flat.pop("full_text", None)
        flat["text"] = text
    author = _object(tweet, "user").get("screen_name") or _object(tweet, "author").get("username")
    return {"author": author} | flat if author else flat


def _text(tweet: dict[str, Any]) -> Any:
    return (
        _object(tweet, "note_tweet").get("text")
        or _object(tweet, "extended_tweet").get("full_text")
        or tweet.get("full_text")
        or tweet.get("text")
    )


def _object(record: dict[str, Any], name: str) -> dict[str, Any]:
    value = record.get(name)
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
