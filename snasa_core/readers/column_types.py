"""The types of users' columns. The lake keeps every value as text, and this gives the type back.

Parquet and JSON say what type a column has. In other formats only its values can show it.
"""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from snasa_core.readers.times import TIME

# With a leading zero a number is a code, and with over 15 digits an id that floats would round.
_WHOLE = r"(0|-?[1-9]\d{0,14})"
_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
# A column without a type gets the first of these whose pattern all its values match.
WRITTEN_AS = {
    pa.int64(): rf"^{_WHOLE}$",
    pa.float64(): rf"^({_WHOLE}|-0)(\.\d+)?(e[+-]\d\d)?$",
    pa.bool_(): r"^(?i:true|false)$",
    pa.date32(): rf"^{_DATE}$",
    pa.timestamp("us"): rf"^{_DATE}({_CLOCK})?$",
    TIME: rf"^{_DATE}{_CLOCK}(Z|[+-]\d\d:?\d\d)$",
}
_LONG_WHOLE = r"^-?\d{16,}$"
_SCALARS: dict[type, pa.DataType] = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
}


def is_nested(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) or kind == pa.json_()


def json_type(values: list[Any]) -> pa.DataType:
    """The type of some parsed JSON values. It is null where they do not show one."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str} and re.match(_DATE, next(filter(None, values), "")):
        return pa.null()  # JSON has no dates, so they are recognized as they are in CSV.
    if kinds == {int} and max(map(abs, filter(None, values)), default=0) >= 2**63:
        return pa.decimal128(38, 0)
    if kinds == {list}:
        items = [item for value in filter(None, values) for item in value]
        item_kinds = set(map(type, items)) - {type(None)}
        is_flat = item_kinds <= {int, float} or item_kinds in ({str}, {bool})
        if is_flat:
            return pa.list_(common_type(_SCALARS[kind] for kind in item_kinds))
    if kinds and kinds <= {list, dict}:
        return pa.json_()
    if float in kinds and all(value != value for value in values if type(value) is float):
        kinds.remove(float)  # pandas writes NaN for a missing value of any type.
    return common_type(_SCALARS.get(kind, pa.string()) for kind in kinds)


def common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """One that holds the values of them all. At worst that is text."""
    distinct = set(types) - {pa.null()}
    if len(distinct) < 2:
        return distinct.pop() if distinct else pa.null()
    fallback = pa.json_() if all(map(is_nested, distinct)) else pa.string()
    schemas = [pa.schema({"value": one}) for one in sorted(distinct, key=str)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field("value").type
    except pa.ArrowException:
        return fallback


def restored(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The values that the readers wrote as these texts, or None if any would not be exact."""
    try:
        return _restored(texts, kind)
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return None


def _restored(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    types = pa.types
    if types.is_dictionary(kind):
        values = _restored(texts, kind.value_type)
        return None if values is None else values.dictionary_encode().cast(kind)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return texts.cast(kind)
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), kind)
    # Bytes, at any depth, were written as text or in base64, and nothing says which.
    if "binary" in str(kind):
        return None
    if is_nested(kind):
        encoded = texts.dictionary_encode()
        parsed = list(map(from_json, encoded.dictionary.to_pylist()))
        return (
            texts.cast(kind) if kind == pa.json_() else _nested(parsed, kind).take(encoded.indices)
        )
    if types.is_time(kind):
        moments = pc.binary_join_element_wise("1970-01-01 ", texts, "")
        return moments.cast(pa.timestamp(kind.unit)).cast(kind)
    if types.is_duration(kind):
        return texts.cast(pa.int64()).cast(kind)
    if types.is_floating(kind) and pc.match_substring_regex(texts, _LONG_WHOLE).true_count:
        return None
    values = texts.cast(kind)
    if types.is_integer(kind) and not values.cast(pa.string()).equals(texts):
        return None
    return values


def _nested(values: list[Any], kind: pa.DataType) -> pa.Array:
    """JSON has neither dates nor tuples, so values that hold some take more steps."""
    if pa.types.is_map(kind):
        return pa.array([list(map(tuple, value)) for value in values], kind)
    try:
        return pa.array(values, kind)
    except (pa.ArrowException, TypeError):
        return pa.array(values).cast(kind)
