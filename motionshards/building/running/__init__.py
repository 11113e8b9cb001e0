"""Running an episode: decoding it, cutting it into clips, and staging the finished samples."""
