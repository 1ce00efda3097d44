"""Kill `snasa run` at random moments, and see that nothing is lost or half-written.

python tests/faults.py [--kills 50] [--seed 0]

After each SIGKILL, `snasa predict` must answer with a whole model, the old or the new, and the next
run must end with the same tables as a run that was left alone.
"""

import argparse
import random
import subprocess
import tempfile
import time
from pathlib import Path

from conftest import Workspace, starter_rows

from snasa_core.stages.graph import steps


def snasa(workspace, *arguments, input=None):
    process = workspace.spawn(*arguments, stdin=subprocess.PIPE)
    output, errors = process.communicate(input)
    assert process.returncode == 0, errors
    return output


def answer(workspace):
    return snasa(workspace, "predict", "-", "--model", "mix", input="kya mast gaana hai\n")


def tables(workspace):
    """Each step's fingerprint, which covers its facts and the content of its tables."""
    project = workspace.project
    manifests = [project.lake.manifest(step.path) for step in steps(project.config)]
    for manifest in manifests:
        for name in manifest.tables:
            project.lake.read(manifest, name).validate(full=True)
    return {manifest.step: manifest.fingerprint for manifest in manifests}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, rows = random.Random(arguments.seed), starter_rows("hinglish")
    with tempfile.TemporaryDirectory() as folder:
        before = Workspace(Path(folder, "before"))
        before.add("mix", rows[:280], "--kind", "emoji-snasa", language="hi-en")
        before.hurry("mix", epochs=3)
        snasa(before, "run")
        before.drop("mix", "new.csv", rows[280:])

        calm = before.copy(Path(folder, "calm"))
        process = calm.spawn("run")
        process.stderr.readline()  # the first step has begun; before that, nothing is written
        start = time.monotonic()
        process.communicate()
        seconds, expected = time.monotonic() - start, tables(calm)
        answers = {answer(before): "old", answer(calm): "new"}
        assert len(answers) == 2, "the new rows must lead to a promotion"

        kills = attempts = 0
        while kills < arguments.kills:
            attempts += 1
            workspace = before.copy(Path(folder, str(attempts)))
            process, moment = workspace.spawn("run"), rng.uniform(0, seconds)
            first = process.stderr.readline()
            time.sleep(moment)
            process.kill()
            said = (first + process.communicate()[1]).splitlines()[-1]
            if process.returncode == 0:  # it finished first
                continue
            kills += 1
            served = answers[answer(workspace)]
            snasa(workspace, "run")
            assert tables(workspace) == expected
            assert answers[answer(workspace)] == "new"
            print(
                f"killed at {moment:4.1f} s, in {said!r}: served the {served} model; recovered",
                flush=True,
            )
    print(f"{kills} passed, 0 failed")


if __name__ == "__main__":
    main()
