"""Find the posts in a JSON value, whatever wraps them and however deep their texts are."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from snasa_core.readers import annotations
from snasa_core.readers.columns import Request, key, roles_named
from snasa_core.readers.formats import tweets
from snasa_core.readers.formats.json_objects import (
    Keys,
    Record,
    dig,
    flattened,
    from_columns,
    lifted,
    opened,
    own_words,
    under_data,
    with_plain_text,
    words_in,
)
from snasa_core.readers.names import label_in_name
from snasa_core.readers.records import NOT_A_POST

# An item is a record, or else the reason why a value is not one.
type Item = Record | str

# Lists under these keys are never the posts that a response is about.
_ASIDES = {"replies", "includes", "errors"}
_NOT_PLAIN = tweets.KEYS | {"replies", "selftext"}
# A response has its posts under one of these keys, even when it has none.
_PAGES = ("items", "feed", "posts", "results", "messages", "children")
# An object with a string of this many words has a text, whatever its key is.
_WORDS_OF_A_TEXT = 4


class Finder:
    """Turns each top-level value of one file into records."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._long_posts = tweets.long_posts(request)
        self._paths = [*request.dotted_names, *request.source.fields]
        self._text_path = tuple((request.named("text") or "").partition("+")[0].split("."))
        # An option like `--text-column review.body` opens the object `review`.
        self._reached = {key(path.partition(".")[0]) for path in request.dotted_names}
        self._is_text_key = cache(lambda name: "text" in roles_named([name], request))

    def is_plain(self, value: Any) -> bool:
        """Whether a value is a record as it stands. The usual one is spared the slower search."""
        if type(value) is not dict or self._paths or not _NOT_PLAIN.isdisjoint(value):
            return False
        if type(value.get("text")) is str:
            return True
        return {dict, list}.isdisjoint(map(type, value.values())) and not tweets.notice(value)

    def items(self, value: Any, above: Keys = ()) -> list[Item]:
        """The records in a value, to which the keys `above` have led."""
        if isinstance(value, list):
            if all(isinstance(item, dict) for item in value):
                return self._each(value, above)
            return ['a list where an object like {"text": ...} is expected']
        if isinstance(value, str):
            return [{"text": value}]
        if not isinstance(value, dict):
            return ["not a JSON object"]
        if kind := tweets.notice(value):
            return [NOT_A_POST + kind]
        if not tweets.KEYS.isdisjoint(value):
            return [tweets.flatten(value, {}, self._long_posts) | self._asked(value, above)]

        value = with_plain_text(value)
        if keys := self._list_asked_for(value, above):
            return self._each(dig(value, keys), above + keys)
        if self._is_post(value):
            return self._post(value, value, above)
        if isinstance(value.get("data"), dict | list):
            return self._each(under_data(value), (*above, "data"))
        if len(value) == 1 and isinstance(value.get("tweet"), dict):
            return self.items(value["tweet"], (*above, "tweet"))
        return (
            self._by_class(value, above)
            or self._in_lists(value, above)
            or self._in_objects(value, above)
            or self._without_usual_names(value, above)
        )

    def _each(self, values: list[Any], above: Keys) -> list[Item]:
        return [item for value in values for item in self.items(value, above)]

    def _list_asked_for(self, value: Record, above: Keys) -> Keys:
        """The keys of the list that the path in --text-column goes through, if it is here."""
        path = _below(self._text_path, above, value)
        for end in range(1, len(path)):
            if isinstance(dig(value, path[:end]), list) and not path[end].isdecimal():
                return path[:end]
        return ()

    def _is_post(self, value: Record) -> bool:
        """Whether it has a text of its own. The `message` beside a list of posts is a status."""
        names = self._text_keys(value)
        if names == ["message"] and "id" not in value:
            return not self._holds_text(
                [item for item in value.values() if isinstance(item, dict | list)]
            )
        return bool(names)

    def _by_class(self, value: Record, above: Keys) -> list[Item]:
        """The posts of an object like {"positive": [...], "negative": [...]}."""
        if len(value) < 2 or not all(isinstance(item, list) for item in value.values()):
            return []
        labels = {name: label_in_name(name, value.keys, self._request.options) for name in value}
        if not all(labels.values()):
            return []
        return [
            {"label": label} | item if isinstance(item, dict) else item
            for name, label in labels.items()
            for item in self._each(value[name], (*above, name))
        ]

    def _in_lists(self, value: Record, above: Keys) -> list[Item]:
        """The posts in its lists at any depth, unless those are only parts of its own text."""
        lists = {keys: items for keys, items in self._lists(value) if self._holds_text(items)}
        own = own_words(value)
        has_more_words = own >= _WORDS_OF_A_TEXT and own >= words_in(list(lists.values()))
        # A product's `reviews` are the posts, however long its description is.
        are_named = any(self._is_text_key(keys[-1]) for keys in lists)
        if has_more_words and (not are_named or "label" in roles_named(value, self._request)):
            return []
        return [item for keys, items in lists.items() for item in self._each(items, above + keys)]

    def _in_objects(self, value: Record, above: Keys) -> list[Item]:
        """The post whose text is in an object inside it, at any depth."""
        objects = {
            name: with_plain_text(item) for name, item in value.items() if type(item) is dict
        }
        posts = {name: item for name, item in objects.items() if self._text_keys(item, name)}
        are_ids = all(any(map(str.isdigit, name)) for name in value)
        if len(posts) == len(value) and are_ids:
            return self._each([{"id": name} | post for name, post in posts.items()], above)
        if posts:
            return self._post(value, opened(value | posts, set(map(key, posts))), above)
        keys = self._keys_to_text(value)
        if not keys or own_words(value) >= _WORDS_OF_A_TEXT:
            return []
        return self._post(value, lifted(value, keys), above, keys)

    def _without_usual_names(self, value: Record, above: Keys) -> list[Item]:
        """Columns, the list with the most words, or else one record whose cells must tell."""
        texts = [item for name, item in value.items() if self._is_text_key(name)]
        if texts and (rows := from_columns(value)):
            return rows
        if not texts and not words_in(value) and any(value.get(name) == [] for name in _PAGES):
            return [f"{NOT_A_POST}empty page"]
        own = own_words(value)
        if own >= _WORDS_OF_A_TEXT:
            return self._post(value, value, above)
        lists = dict(self._lists(value))
        if lists:
            keys = max(lists, key=lambda keys: words_in(lists[keys]))
            if len(value) == 1 or 2 * words_in(lists[keys]) > words_in(value):
                return self._each(lists[keys], above + keys)
        # A text may also be null, or a number.
        has_place_for_text = own or any(not isinstance(item, dict) for item in texts)
        return self._post(value, value if has_place_for_text else flattened(value), above)

    def _post(self, value: Record, record: Record, above: Keys, keys: Keys = ()) -> list[Item]:
        """The `record` that was made of a value whose text is under `keys`, and its replies."""
        replies = []
        for end in range(len(keys) + 1):
            found = dig(value, (*keys[:end], "replies"))
            if self._holds_text(found):
                replies += self.items(found, (*above, *keys, "replies"))
                record = {name: item for name, item in record.items() if name != "replies"}
        post: Item = opened(record, self._reached) | self._asked(value, above)
        if above and self._is_stub(record):
            post = f"{NOT_A_POST}no text"
        return [post, *(_named_like(reply, record) for reply in replies)]

    def _is_stub(self, record: Record) -> bool:
        """Whether it is one of the pictures, notices and placeholders in a list of messages."""
        names = self._text_keys(record)
        if names:
            return ("type" in record or "kind" in record) and not any(map(record.get, names))
        return "kind" in record and not words_in(record)

    def _asked(self, value: Record, above: Keys) -> Record:
        """The fields that the options name by a path, from the record or from the file's top."""
        found = {
            path: dig(value, _below(tuple(path.split(".")), above, value))
            for path in self._paths
            if path not in value
        }
        return {path: item for path, item in found.items() if item is not None}

    def _text_keys(self, record: Record, parent: str = "") -> list[str]:
        """The keys of its strings that are named like texts."""
        return [
            name
            for name, item in record.items()
            if type(item) is str
            and (self._is_text_key(name) or (parent and self._is_text_key(f"{parent}.{name}")))
        ]

    def _holds_text(self, value: Any) -> bool:
        if isinstance(value, list):
            return any(map(self._holds_text, value))
        if not isinstance(value, dict):
            return False
        return bool(self._text_keys(with_plain_text(value))) or any(
            map(self._holds_text, value.values())
        )

    def _lists(self, value: Record, keys: Keys = ()) -> Iterator[tuple[Keys, list[Any]]]:
        """Its lists of objects, but not those inside a post, which are its tags and the like."""
        for name, item in value.items():
            if name in _ASIDES or name in annotations.FIELDS - {"result", "responses"}:
                continue
            if isinstance(item, list) and item and isinstance(item[0], dict):
                yield (*keys, name), item
            elif isinstance(item, dict) and not self._is_post(item):
                yield from self._lists(item, (*keys, name))

    def _keys_to_text(self, value: Record) -> Keys:
        """The keys of the nearest object with a text. Quoted posts lie deeper than a post's own."""
        level: dict[Keys, Record] = {(): value}
        while level:
            level = {
                (*keys, name): item
                for keys, record in level.items()
                for name, item in record.items()
                if isinstance(item, dict) and name not in _ASIDES
            }
            for keys, record in level.items():
                if self._text_keys(with_plain_text(record)):
                    return keys
        return ()


def _below(path: Keys, above: Keys, value: Record) -> Keys:
    """What is left of a path from the file's top, once the keys `above` have led to the value."""
    while len(path) > 1 and path[0] in above and path[0] not in value:
        path = path[1:]
    return path


def _named_like(reply: Item, post: Record) -> Item:
    """A reply with its post's names, where it has `snippet.text` for the post's `text`."""
    if isinstance(reply, str):
        return reply
    short = {name.rpartition(".")[2]: name for name in reply}
    renamed = {name: last for last, name in short.items() if last in post and last not in reply}
    return {renamed.get(name, name): item for name, item in reply.items()}
