"""Steering bandit learners through a leak of their exploration."""
