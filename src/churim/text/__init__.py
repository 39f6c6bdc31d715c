"""Text handling that needs no model: search terms, sentences, excerpts, languages and typed values."""
