"""Normalising, search terms and sentences."""
