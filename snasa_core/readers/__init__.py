"""Reading and writing users' files. Nothing here knows about projects or models."""
