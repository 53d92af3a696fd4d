"""Games over convex sets: derivatives, variational inequalities and Nash equilibria."""
