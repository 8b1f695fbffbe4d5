"""Link commands, and a back end for each linker that hands it an order."""
