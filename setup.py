"""Beam's --setup_file needs this file; the metadata lives in pyproject.toml."""

from setuptools import setup

setup()
