"""From cleaned posts to one model's train, dev and test rows."""
