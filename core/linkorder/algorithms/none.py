"""none: places nothing, so the link is untouched."""

from linkorder.algorithms.problem import Algorithm

ALGORITHM = Algorithm("Leaves the link untouched.", lambda problem, options: [])
