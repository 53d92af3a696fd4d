"""Agents in a user's own loop, and users' own agents in ours."""
