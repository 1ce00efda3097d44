"""The two jobs. Whoever starts one selects the assets that are out of date."""

import dagster as dg

from assets.base import SCORING_TAG

SCORE = dg.define_asset_job(
    "score",
    dg.AssetSelection.tag(SCORING_TAG, ""),
    description="Take in new files, score their posts and update the reports. Fits nothing.",
)
RETRAIN = dg.define_asset_job(
    "retrain", description="Bring everything up to date, training the models whose data changed."
)
