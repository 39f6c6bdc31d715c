"""Serving and embedding on a Ray cluster."""
