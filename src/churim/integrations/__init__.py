"""Thin adapters for other frameworks, each behind its extra."""
