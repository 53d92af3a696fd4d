"""The figures and numbers of both papers, recomputed."""
