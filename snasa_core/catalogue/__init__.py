"""Public corpora and how to download them, and the starter's texts."""
