"""Stages and steps: what they may read, when they are out of date, and building them."""
