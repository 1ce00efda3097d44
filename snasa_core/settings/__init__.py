"""What a model can be set to, and the table of its kinds."""
