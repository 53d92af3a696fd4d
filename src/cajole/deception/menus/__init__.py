"""Deception among learners who pick from menus: its theory, the search for reply tables, and the audit."""
