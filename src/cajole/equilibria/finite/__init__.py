"""Payoff tables: correlated equilibria, Nash and Stackelberg."""
