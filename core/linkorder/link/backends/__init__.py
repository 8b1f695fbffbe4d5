"""One module for each linker, which hands it an order."""
