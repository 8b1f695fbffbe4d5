"""Records which functions of an ordinary binary run, and which run at the same time."""
