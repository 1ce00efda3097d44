"""From a corpus's inbox to its cleaned posts."""
