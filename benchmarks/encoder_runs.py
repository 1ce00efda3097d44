"""The time and peak memory of a whole run with the default encoder, and the scores that it reports.

python benchmarks/encoder_runs.py [--from DIR]
"""

from harness import parser, scratch, show
from tasks import ENGLISH

HELPERS = {"iitp_product_midas": [], "sentimix_hinglish": [ENGLISH]}

if __name__ == "__main__":
    mirror = parser(__doc__).parse_args().mirror
    for corpus, helpers in HELPERS.items():
        with scratch(mirror) as made:
            for helper in helpers:
                made.fetch(helper, "--no-model")
            made.fetch(corpus, "--encoder", "default", *(f"--with={one}" for one in helpers))
            finished = made.snasa("run")
            show(f"`snasa run`, {corpus} with an encoder", finished)
            print(finished.output, flush=True)
