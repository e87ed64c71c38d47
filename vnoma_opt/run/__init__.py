"""Running one solver on one instance, and scoring it."""
