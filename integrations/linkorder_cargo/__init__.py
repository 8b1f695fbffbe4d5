"""linkorder for Cargo.

Cargo has no hook for links, so `wrapper` takes the place of rustc. This module is imported for
every crate that is compiled, and so imports nothing itself.
"""
