"""What Dagster shows of predictions, doubtful labels and audits."""

from typing import Any

from assets.base import View
from assets.metadata import chart, records
from snasa_core.engine.work import Output
from snasa_core.reports.charts import trend_chart
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.predictions import PREDICTIONS


def _predictions(output: Output) -> dict[str, Any]:
    trend = trend_chart(output.read("trend").to_pylist())
    return {"drift": records(output.read("drift"))} | ({"trend": chart(trend)} if trend else {})


def _doubts(output: Output) -> dict[str, Any]:
    return {"conflicting labels": records(output.read("conflicts"), 20)}


VIEWS = {
    PREDICTIONS.name: View(_predictions),
    DOUBTS.name: View(_doubts),
}
