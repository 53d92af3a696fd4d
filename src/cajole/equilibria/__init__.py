"""Where rational play ends."""
