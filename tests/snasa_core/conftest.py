import pytest

from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import ROWS, read


@pytest.fixture
def saved(tmp_path):
    """Write text (as UTF-8) or bytes to a file, and give its path."""

    def save(content, name="file.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def rows_in():
    """Read a file into dictionaries, or into tuples of the `fields` named."""

    def rows(path, fields=None, *, labels=True, label_file=None, strict=True, **options):
        source = Source(path, ReadOptions(**options), label_file)
        found = []
        for batch in read(source, labels=labels, strict_columns=strict).batches():
            assert batch.schema == ROWS
            batch.validate(full=True)
            found += [row | {"extra": dict(row["extra"])} for row in batch.to_pylist()]
        if fields is None:
            return found
        picked = [tuple(row[name] for name in fields.split()) for row in found]
        return picked if " " in fields else [value for (value,) in picked]

    return rows
