"""Shows what was ordered and what it gained."""
