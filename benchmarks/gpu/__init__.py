"""Checks every learned model, and whole builds, on a GPU. It uses made-up frames and needs no network."""
