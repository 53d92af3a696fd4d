"""Reading and writing scenarios, games, tables and results."""
