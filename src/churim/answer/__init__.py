"""Answers that cite the context."""
