"""The work of a build as plain functions, from finding episodes to committing shards. No Beam here."""
