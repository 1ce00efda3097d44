"""How much is read at once, and how much is too much."""

MAX_TEXT_CHARS = 100_000
MAX_RECORD_CHARS = 64_000_000
# Each value and each list or object inside one JSON value takes about 60 bytes once it is parsed.
MAX_JSON_PARTS = 5_000_000
MAX_COLUMNS = 1_000
MAX_CLASSES = 30
# Texts pack to a fifth or so. A file may unpack to this many times its size, or to the size below.
MAX_EXPANSION = 200
ALWAYS_UNPACKED_BYTES = 4_000_000
# When a file's layout is guessed, a cell of this length is never taken for a label.
MAX_LABEL_CHARS = 40
# Only this much of a label is read.
LABEL_CHARS_READ = 200

BATCH_ROWS = 50_000
BATCH_CHARS = 4_000_000
# A file's layout is judged from this many rows, so that it never depends on the size of a batch.
SAMPLE_ROWS = 1_000
# Fewer rows will do once they have this many characters.
SAMPLE_CHARS = 8_000_000
