"""Who may see what: all of the access logic, apart from the SQL form of eligibility in `index/filters.py`."""
