"""The figures and numbers of four papers, recomputed."""
