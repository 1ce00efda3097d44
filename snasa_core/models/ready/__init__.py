"""The ready model: sentiment from word lists, with no labels, project or download."""
