"""Arrays to arrays: one file for each model, their table, and the settings that choose them."""
