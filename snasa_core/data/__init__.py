"""Posts in memory: their keys, copies, splits and review sheets."""
