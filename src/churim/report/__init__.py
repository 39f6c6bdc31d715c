"""Pages, plots and tables, made from the plain dictionaries that `--json` prints."""
