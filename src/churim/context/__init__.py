"""Choosing what is delivered from a ranking."""
