"""Steering no-regret learners with payments."""
