"""A model's prior: all that is known of a corpus without people's labels."""
