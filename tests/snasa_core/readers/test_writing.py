import csv
import json
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.readers import writing
from snasa_core.readers.writing import write_rows

ENDINGS = [".jsonl", ".csv", ".tsv", ".parquet", ".xlsx"]
FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1", "{=1}", "<r><t>a</t></r>"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_is_written_reads_back(ending, tmp_path, rows_in):
    when = datetime(2024, 3, 15, 10, 30, tzinfo=UTC)
    texts = ['बढ़िया, "sach"\nmein\t😍', "NA", "a\\b\x85\x1b"]
    table = pa.table(
        {"id": ["007", "1400000000000000001", None], "text": texts, "time": [when] * 3}
    )
    write_rows([table[:0], table[:1], table[1:]], path := tmp_path / f"out{ending}")
    assert rows_in(path, "id text time") == [tuple(row.values()) for row in table.to_pylist()]
    assert list(tmp_path.iterdir()) == [path]


def test_standard_output(capfd):
    table = pa.table(
        {
            "text": ["బాగుంది\u2028", None],
            "p": pa.array([0.1, float("nan")], pa.float32()),
            "n": [1, None],
            "ok": [True, False],
            "time": [datetime(2024, 3, 15, 10, 30, 0, 5_000, tzinfo=UTC), None],
        }
    )
    write_rows([table], None)
    out = capfd.readouterr().out
    assert "బాగుంది" in out
    stamp = "2024-03-15T10:30:00.005000Z"
    assert list(map(json.loads, out.splitlines())) == [
        {"text": "బాగుంది\u2028", "p": 0.1, "n": 1, "ok": True, "time": stamp},
        {"text": None, "p": None, "n": None, "ok": False, "time": None},
    ]  # fmt: skip


def test_csv_runs_no_formula_and_opens_in_excel(tmp_path):
    table = pa.table({"=head": [*FORMULAS[:6], "-1"], "n": [-0.5] * 7})
    write_rows([table], path := tmp_path / "out.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == [f"'{text}" for text in ["=head", *FORMULAS[:6]]] + ["-1"]
    assert rows[1][1] == "-0.5"


def test_xlsx_holds_formulas_as_text(tmp_path):
    write_rows([pa.table({"=head": FORMULAS})], path := tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(path).active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (text, "s") for text in ["=head", *FORMULAS]
    ]


def test_xlsx_limits_are_refused(tmp_path, monkeypatch):
    with pytest.raises(SnasaError, match="32,767 characters"):
        write_rows([pa.table({"text": ["a" * 40_000]})], tmp_path / "out.xlsx")
    monkeypatch.setattr(writing, "XLSX_ROWS", 3)
    with pytest.raises(SnasaError, match="at most 2 rows"):
        write_rows([pa.table({"text": list("abc")})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failure_leaves_the_old_file(ending, saved, tmp_path):
    def batches():
        yield pa.table({"text": ["wah"]})
        raise SnasaError("half way")

    path = saved("old", f"out{ending}")
    with pytest.raises(SnasaError, match="half way"):
        write_rows(batches(), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "message"), [("a.xls", r"\.xlsx"), ("no/a.csv", "folder exists")])
def test_a_bad_path_is_refused_before_any_work(name, message, tmp_path):
    batches = iter([pa.table({"text": ["wah"]})])
    with pytest.raises(SnasaError, match=message):
        write_rows(batches, tmp_path / name)
    assert len(list(batches)) == 1


def test_no_batches_still_make_a_valid_file(tmp_path):
    write_rows([], tmp_path / "out.parquet")
    assert len(pq.read_table(tmp_path / "out.parquet")) == 0
