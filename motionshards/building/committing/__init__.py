"""Committing the result: packing staged samples into shards, and listing those in dataset.json."""
