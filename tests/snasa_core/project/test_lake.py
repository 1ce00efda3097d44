import errno
import json
import uuid

import pyarrow as pa
import pytest

from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.base.files import write_atomically
from snasa_core.project.lake import Lake, Manifest


@pytest.fixture(params=["disk", "memory"])
def lake(request, tmp_path):
    return Lake(tmp_path / "a [b]" if request.param == "disk" else f"memory://{uuid.uuid4().hex}")


def test_a_table_is_read_back_through_its_manifest(lake):
    parts = [lake.write_part("s/t", pa.table({"x": values})) for values in (["अ"], ["b", "c"])]
    assert lake.manifest("s") is None
    lake.commit(
        Manifest(step="s", key="k", fingerprint="f", tables={"t": parts}, files=[], facts={})
    )
    assert lake.read(lake.manifest("s"), "t")["x"].to_pylist() == ["अ", "b", "c"]
    assert len(lake.files("s")) == 3


def test_a_newer_manifest_is_refused_and_a_damaged_one_counts_as_none(lake):
    lake.write("s/manifest.json", json.dumps({"format": 99}).encode())
    with pytest.raises(SnasaError, match=r"format 99.*Upgrade"):
        lake.manifest("s")
    lake.write("s/manifest.json", b"{")
    assert lake.manifest("s") is None


def test_a_part_found_damaged_counts_as_gone_until_it_is_restored(lake):
    part = lake.write_part("s/t", pa.table({"text": ["a", "b"]}))
    content = lake.content(part.path)
    lake.write(part.path, content[:10] + bytes([content[10] ^ 1]) + content[11:])
    assert lake.has_all([part.path])
    with pytest.raises(SnasaError, match=r"parquet is damaged.*snasa run"):
        lake.read_part(part)
    assert not lake.has_all([part.path]) and not lake.has_all([part.path] * 5)
    lake.write(part.path, content)
    assert lake.has_all([part.path])


def test_a_write_that_breaks_off_leaves_the_old_content(tmp_path):
    class Breaking:
        blocks = iter([b"half"])

        def read(self, size):
            for block in self.blocks:
                return block
            raise OSError(errno.ENOSPC, "No space left on device")

    lake = Lake(tmp_path)
    lake.write("file", b"old")
    with pytest.raises(SnasaError, match="Could not write"):
        write_atomically(tmp_path / "file", Breaking())
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("file", b"old")]


def test_a_disk_that_fails_is_not_taken_for_an_empty_one(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    (lake := Lake(tmp_path)).write("s/file", b"")
    for name in ("info", "ls"):
        monkeypatch.setattr(f"fsspec.implementations.local.LocalFileSystem.{name}", fail)
    for look in (lake.exists, lake.files, lake.manifest):
        with pytest.raises(UnreachableError, match="Input/output"):
            look("s")
