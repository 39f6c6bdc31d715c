"""Choosing the context: the passages of a ranking that are delivered."""
