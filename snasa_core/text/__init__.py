"""The text path: cleaning, segmentation, emoji and trigrams."""
