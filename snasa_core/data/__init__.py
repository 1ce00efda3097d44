"""Posts in memory: their keys, copies, splits and review sheets. Nothing here uses the lake."""
