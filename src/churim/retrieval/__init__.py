"""Retrievers, and the merging of their lists."""
