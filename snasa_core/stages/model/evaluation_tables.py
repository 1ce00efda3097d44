"""The columns of the tables that `evaluation` writes."""

import pyarrow as pa

from snasa_core.stages.model.trained import HISTORY


def _texts(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.string())


def _counts(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.int64())


def _numbers(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.float64())


def _with_intervals(*names: str) -> dict[str, pa.DataType]:
    return _numbers(*(name + end for name in names for end in ("", "_low", "_high")))


_ACCURACY = _counts("n") | _with_intervals("accuracy")
SCORES = pa.schema(
    _texts("corpus", "language", "system")
    | _counts("n")
    | _with_intervals("accuracy", "precision", "recall", "macro_f1", "weighted_f1", "difference")
    | _numbers("pair_accuracy", "calibration_error", "calibration_floor")
    | {"rows": pa.string(), "left_out": pa.int64(), "stands_in": pa.bool_()}
    | _texts("method")  # "test rows" or "cross-validation"
)
TABLES = {
    "scores": SCORES,
    "per_class": pa.schema(
        _texts("corpus", "label") | _counts("n") | _numbers("precision", "recall", "f1")
    ),
    "confusion": pa.schema(_texts("corpus", "label", "predicted") | _counts("n")),
    "reliability": pa.schema(_texts("corpus") | _numbers("confidence") | _ACCURACY),
    "coverage": pa.schema(_texts("corpus") | _numbers("threshold", "coverage") | _ACCURACY),
    "thresholds": pa.schema(
        _texts("corpus")
        | _numbers("target", "threshold")
        | _counts("chosen_on")
        | _numbers("coverage")
        | _ACCURACY
    ),
    "learning_curve": pa.schema(
        _texts("corpus")
        | _counts("labels", "n")
        | _numbers("macro_f1")
        | _with_intervals("difference")  # from the first row
        | {"improved": pa.bool_()}
    ),
    "slices": pa.schema(_texts("corpus", "by", "slice") | _ACCURACY),
    "test_predictions": pa.schema(
        _texts("corpus", "id", "text", "label", "predicted") | _numbers("confidence")
    ),
    "space": pa.schema({"x": pa.float32(), "y": pa.float32()} | _texts("label", "language")),
    "history": HISTORY,
    "inputs": pa.schema(
        _texts("used for", "corpus", "file", "sha256") | _counts("rows", "train", "dev", "test")
    ),
}
