"""One scenario over a grid of settings."""
