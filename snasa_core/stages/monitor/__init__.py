"""What a served model makes of the posts, and how far to trust it."""
