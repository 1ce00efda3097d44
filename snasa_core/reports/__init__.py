"""Pages and charts, from plain values."""
