"""The code that Numba compiles: the learning rules, a round of play, and the memory that they work on."""
