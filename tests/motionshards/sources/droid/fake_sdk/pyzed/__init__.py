"""Stands in for Stereolabs' bindings, which need their SDK and an NVIDIA GPU."""
