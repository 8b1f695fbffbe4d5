"""Plumbing that every part uses: files, messages, sizes and running tools."""
