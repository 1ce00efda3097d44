"""Run the speed benchmarks, whose figures are in docs/performance.md.

python benchmarks/bench.py [--from DIR] [PART ...]

Each part is a process of its own. Without PART, all of them run.
"""

import subprocess
import sys
from pathlib import Path

from harness import parser

PARTS = {
    "scoring": ["speed.py", "--threads", "1", "scoring"],
    "training": ["speed.py", "--threads", "1", "training"],
    "encoders": ["speed.py", "--threads", "1", "encoders"],
    "textbook": ["speed.py", "--threads", "2", "paper", "race"],
    "small-runs": ["small_runs.py"],
    "encoder-runs": ["encoder_runs.py"],
    "commands": ["interfaces.py"],
    "features": ["features.py"],
    "serving": ["serving.py"],
    "scale": ["scale.py"],
    "files": ["year.py"],
    "reading": ["reading.py"],
}
WITHOUT_CORPORA = ("files", "reading")

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", choices=list(PARTS))
    given = options.parse_args()
    failed = []
    for name in given.parts or PARTS:
        script, *arguments = PARTS[name]
        if given.mirror and name not in WITHOUT_CORPORA:
            arguments += ["--from", given.mirror]
        print(f"\n## {name}\n", flush=True)
        if subprocess.call([sys.executable, Path(__file__).with_name(script), *arguments]):
            failed.append(name)
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}.")
