"""Who may see what. Access widens only when someone says so, and in doubt a document is withheld.

Read the modules in this order:

- `groups`: lists of groups, and how two of them compare.
- `fields`: what a document says about its own access.
- `rules`: what the index's holder says about paths.
- `moves`: what follows a file that is renamed, moved or linked, and rules that name nothing.
- `decision`: the one function that joins these, to give a document its groups.
- `eligibility`: whether one asker may see a stored document. `index/filters.py` is the same in SQL.
"""
