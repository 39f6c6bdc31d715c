"""Scorers of every kind, and the `Reranker` that users call them through."""
