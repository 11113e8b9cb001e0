"""Reading pixels: videos and image files, upright and at the wanted size."""
