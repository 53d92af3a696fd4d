"""Runs a traced round over many runs. It knows no games."""
