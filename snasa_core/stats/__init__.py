"""Statistics on arrays: scores, intervals and calibration."""
