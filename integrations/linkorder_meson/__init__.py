"""linkorder adapter."""
