import os

from snasa_core.workflows.tidying import tidy

TEMPORARY = f".{'a' * 32}.tmp"


def test_only_what_nothing_will_read_again_is_removed(trained):
    trained.build()
    lake = trained.root / "data_lake"
    going = [f"../{TEMPORARY}", f"corpora/en/raw/{TEMPORARY}", "models/en/versions/half/seen.npz"]
    staying = ["inbox/en/.mine.tmp", "models/en/notes/mine.txt", "models/undeclared/audit/x"]
    for name in going + staying:
        (lake / name).parent.mkdir(parents=True, exist_ok=True)
        (lake / name).touch()
        os.utime(lake / name, (0, 0))
    (lake / "reports" / TEMPORARY).touch()  # This one may still be being written.
    before = trained.project.lake.files("").keys()

    tidy(trained.project)
    assert before - trained.project.lake.files("").keys() == set(going[1:])
    assert not (trained.root / TEMPORARY).exists() and not trained.build()

    trained.set("models.en", experiment=True)
    tidy(trained.project)
    assert not (lake / "models/en/predictions").exists() and trained.manifest("models/en/promoted")
