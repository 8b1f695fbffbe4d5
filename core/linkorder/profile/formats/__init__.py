"""One reader for each profiling tool's format."""
