"""The dataset on disk: how samples are encoded, staged, packed, indexed and read."""
