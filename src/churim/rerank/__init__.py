"""Scoring candidates with a cross-encoder."""
