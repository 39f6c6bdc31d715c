"""The LanceDB table of passages."""

import os

# Read when LanceDB is imported. Routine maintenance would otherwise print a warning for each unchanged partition.
os.environ.setdefault("LANCEDB_LOG", "error")
