"""A file of labels that goes with a file of texts by position, and so must lose the same rows."""

from pathlib import Path

import numpy as np

from snasa_core.data.cutting.plain import TextFile, without
from snasa_core.data.cutting.rows import CannotCut
from snasa_core.readers.label_file import read_label_file
from snasa_core.readers.options import ReadOptions, Source


def cut_labels(source: Source, doomed: np.ndarray, ids: set[str], path: Path) -> bool:
    """Write the source's labels without those of the doomed rows, or of these ids if it has ids.

    Gives False if the file can stay as it is.
    """
    assert source.labels is not None
    labels = read_label_file(source)
    try:
        file = TextFile.read(Source(source.labels, ReadOptions(encoding=source.options.encoding)))
    except CannotCut:
        if labels.ids is not None:
            return False  # Labels without their posts say nothing.
        raise CannotCut(f"its labels, {source.labels.name}, are no text file") from None
    lines = file.lines()
    if labels.ids is None:
        filled = [line for line in lines if not file.text[slice(*line)].isspace()]
        last = lines.index(filled[-1]) + 1
        # Any lines before the labels are a heading.
        own = lines[last - len(doomed) : last]
        if len(own) != len(doomed):
            raise CannotCut(f"its labels, {source.labels.name}, are not one on each line")
        spans = [own[row] for row in np.flatnonzero(doomed)]
    else:
        spans = [line for line in lines if _first_cell(file.text[slice(*line)]) in ids]
    file.save(without(file.text, spans), path)
    return bool(spans)


def _first_cell(line: str) -> str:
    for separator in "\t;,|":
        line = line.partition(separator)[0]
    return line.strip().strip('"')
