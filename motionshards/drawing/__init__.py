"""What the report, the viewer and the mp4 export share: the one painter, its legends, and the parts of a page."""
