"""The search for the gain that serves a deceiver best."""
