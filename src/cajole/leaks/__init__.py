"""Leaks of exploration: what a deceiver sees and plays back, and the defences that change it."""
