"""The audit of a continuous game: theory's threats, put to the test by simulation."""
