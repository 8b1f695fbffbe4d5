"""The code of a link, as input sections and the functions in them."""
