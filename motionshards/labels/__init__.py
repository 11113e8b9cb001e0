"""The labellers, one a file, and the table that picks among them."""
