"""Training a candidate, judging it, serving it and scoring it."""
