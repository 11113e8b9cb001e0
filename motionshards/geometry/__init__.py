"""Pure NumPy geometry: metres, OpenCV camera axes, whole pixel coordinates at pixel centres."""
