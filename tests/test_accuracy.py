"""The default model's accuracy on real text, from as few labels as its users have."""

import pyarrow as pa
import pytest
from sklearn.metrics import f1_score

from snasa_core import SentimentClassifier
from snasa_core.catalogue.corpora import CATALOGUE, gather
from snasa_core.readers.reading import read

LABELS = 300
MOST_SCORED = 5000
# Macro-F1, in points. A change that is meant to move a figure writes the new one here.
EXPECTED = {"sentimix_hinglish": 60.8, "actsa": 51.7}
# A gain fails too. So a passing score is never so high that a loss of 2 points could pass as well.
TOLERANCE = 1


def shuffled_training_rows(name, corpora, folder):
    """The official test rows are left alone, since this test guides changes to the model."""
    (source,) = (one for one in gather(name, folder, corpora) if one.split == "train")
    rows = pa.concat_tables(read(source).batches()).select(["text", "label"]).to_pandas()
    return rows.dropna().drop_duplicates("text").sample(frac=1, random_state=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_the_default_model_keeps_its_macro_f1(name, corpora, tmp_path):
    rows = shuffled_training_rows(name, corpora, tmp_path)
    learned, scored = rows[:LABELS], rows[LABELS:][:MOST_SCORED]

    model = SentimentClassifier(CATALOGUE[name].language, device="cpu")
    model.fit(learned["text"], learned["label"])

    score = 100 * f1_score(scored["label"], model.predict(scored["text"]), average="macro")
    assert score == pytest.approx(EXPECTED[name], abs=TOLERANCE)
