"""The LanceDB table of passages."""
