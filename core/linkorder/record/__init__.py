"""The recorder: profiles an ordinary binary while a command runs it."""
