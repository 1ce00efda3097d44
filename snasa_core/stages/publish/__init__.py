"""Reports, and the papers' tables."""
