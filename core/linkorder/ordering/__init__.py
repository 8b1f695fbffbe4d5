"""From a program and its profile to an order. No linker runs here."""
