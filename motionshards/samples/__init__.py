"""What can be done to any sample. Each field is treated by its kind and its axes, and no input is changed."""
