"""Word vectors, for the papers' baselines: learned from a project's text, or read from a file."""
