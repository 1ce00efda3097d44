"""Pairs, losses and the one training loop."""
