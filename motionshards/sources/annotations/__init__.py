"""--annotations DIR: the user's own objects, queries and masks, for an episode of any source."""
