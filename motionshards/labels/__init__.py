"""Plain functions that add one kind of label to a Clip. Each has a thin transform around it."""
