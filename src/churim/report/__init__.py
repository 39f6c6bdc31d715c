"""HTML and plots from serialised results."""
