"""How much is read at once, and how much is too much."""

MAX_TEXT_CHARS = 100_000
MAX_RECORD_CHARS = 64_000_000
MAX_COLUMNS = 1_000
MAX_CLASSES = 30
# When a file's layout is guessed, a cell of this length is never taken for a label.
MAX_LABEL_CHARS = 40

BATCH_ROWS = 50_000
BATCH_CHARS = 4_000_000
# A file's layout is judged from this many rows, so that it never depends on the size of a batch.
SAMPLE_ROWS = 1_000
