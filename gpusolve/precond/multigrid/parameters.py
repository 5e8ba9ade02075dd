"""Multigrid's tuned thresholds, each with its reason. The kernels include this file."""

from typing import NamedTuple

# Matching
ROUNDS = 3
CANDIDATES = 4  # edges of a row that a GPU keeps for the later rounds
FEW_LEFT = 12  # one row in this many may stay alone: merging a grid's faces would spoil its boxes
# However few are left, no weaker merge is made, or graphs with wide-ranging weights would stall.
WEAKEST_PAIR = WEAKEST_JOIN = 0.125
DOMINANT = 4.0  # a row whose diagonal is this many times the rest is left to the smoother
DOMINANT_OVER_POSITIVE = 1.5  # less is enough against positive links, which no aggregate helps with

# Slivers
SLIVER_COUPLING = 1.5  # of some row's links to its diagonal; a Laplacian's is 1, a sliver's about 3
SLIVER_GRADES = 6  # factors of two by which they are ranked
MOST_SLIVERS = 256  # rows; each makes the dense level larger

# Well-connected levels
CROWDED = 100  # entries in a mean row: only then does the test cost less than more levels would
LEAST_GAP = 0.1  # of the eigenvalues under l1-Jacobi, for smoothing to need no further level
LONE_SWEEP = 1.5  # the weight of such a level's only sweep; its eigenvalues crowd around 1/2

# Levels
# Aggregates of width h leave 1/h of the links between them, and a smooth error's correction falls
# short by that factor. Two passes leave 1/2 in two dimensions, but 2/3 in three: room for a third.
THIRD_PASS_ABOVE = 0.63
NEARLY_DENSE = 2.0  # times the dense limit: a coarse level then takes a third pass, and is the last
STALLED = 0.85  # a level that keeps more of its rows is not worth having
GRID_ROWS = 1.25  # a grid's longest row is at most this many times its mean, in whatever order
# Up to so many rows, an inverse is cheaper than more levels: on the CPU, and on a large card.
SMALL_DENSE, LARGE_DENSE = 192, 1024
# The coarsest diagonal is raised by a fraction, in case grounding misses a null vector: rounding
# noise would come back along it, large enough to drown the correction. That is likelier when the
# caller gives the null space, which may be inexact or wider than one vector a component.
SHIFT, SHIFT_IF_GIVEN = 1e-14, 1e-8

# Even grids
WEAKEST_EVEN, STRONGEST_EVEN = 0.22, 2.2  # times the usual link; a Neumann edge in 3-D has 1/4
MOST_UNEVEN = 8  # links; each costs about an iteration, and matching would find them all
LONGEST_WALL = 40  # times its thickness; interpolation bridges it, and a longer one costs too much
THICK_WALL = 8  # points, plus the same fraction of the box: so thick a wall does no harm
PROBE_TRIES, PROBE_STEP = 32, 0.381966  # the golden section of the rows spreads the tries evenly
FIXING = 0.55  # of the usual diagonal: such a ground pins its row, where a corner's in 2-D is 1/2
WEAKEST_AXIS = 0.5  # of the strongest axis's links, for an axis to be coarsened with it
WIDEST_GRID = 1e5  # of the diagonal, without penalty rows; no wider one is even, so none is tested
THICK = 16  # points along the shortest axis, from which a sink is felt only nearby
REVISITED_SHARE, GRID_REVISIT = 7.5, 1.25  # an irregular grid's level of 1/8 is visited twice

# Grids with rows removed, or with long links
ROWS_PER_BAND = 6  # at least; a box of 20³ has 7, and a porous solid about 2
LARGEST_BOX = 2.5  # times the rows; a ball's is 1.9
MOST_LONG_LINKS = 64
STRONGEST_LONG = 12.0  # times the usual link; at 30, aggregation takes fewer iterations
# Between a point and the next level's cell around it, times the sum of a link along each axis. It
# is 1/4 on a line, 0.22 in a plane and 0.38 in space.
CELL_RESISTANCE = 0.2
MOST_GRID_LINKS = 12  # of a row, with long ones

# Uneven grids
WEAKEST_IN_BOX = 0.5  # of a merge's weight on an even grid, which is one over the number of axes
FEWEST_IN_BOX = 3.0  # rows of the mean aggregate; with fewer, matching's levels are cheaper

# Anisotropy under aggregation
LEAST_SHARE, CHAIN_SHARE = 0.3, 0.5  # of a row, on a link of a chain; a square grid's have 0.25
LONGEST_PIECE = 4  # of a chain, after two passes
WIDEST_EVEN = 4.5  # of the diagonal; under rough coefficients, pieces end at weak links anyway

# Precision
WIDEST_FOR_SINGLE = 1e15  # the largest diagonal entry over the smallest
MOST_DRIFT = 2.0**16  # of the largest one from size 1, before an update rescales the levels


# The cycle
class Weights(NamedTuple):
    one_sweep: tuple[float]
    two_sweeps: tuple[float, float]  # on the finest level, and on all of a V-cycle
    revisit: float  # of each of two visits, times the bound; it must stay below 2
    over_correction: float


# l1-Jacobi puts the eigenvalues t in (0, 1], where each product of (1 − weight·t) is within ±1.
SYMMETRIC = Weights(one_sweep=(1.6,), two_sweeps=(1.15, 2.8), revisit=1.9, over_correction=1.25)
# Convection makes the eigenvalues complex, and the weights above would then amplify some errors.
CAUTIOUS = Weights(one_sweep=(1.3,), two_sweeps=(1.5, 1.5), revisit=1.2, over_correction=1.5)
# Where k axes of an even grid are halved, the next level sees the errors with t below 1/(2k), and
# the last of those poorly. These are Chebyshev's weights from 0.35/k to 1, for k = 1, 2 and 3.
GRID_SWEEPS = (1.105, 2.25), (1.137, 3.38), (1.149, 4.06)
GRID_OVER_CORRECTION = 1.6  # on the finest level; on irregular graphs it would overshoot
# Times the dense level's limit; smaller levels are all launch time. Under positive links the finest
# level limits the rate, so a better solve of the smallest ones gains less.
FEWEST_REVISITED, FEWEST_REVISITED_IF_POSITIVE = 5, 10
NEARLY_DOMINANT = 1.25  # the most that a row's links may outweigh its diagonal
SHRINKAGE = 2.5  # a level is only visited twice if it has this much less work than the one above

# On a GPU
FEWEST_FOR_DIAGONALS = 400_000  # finding a smaller level's takes longer than they save in a solve
FEWEST_ROUNDED = 2**20  # entries; a smaller finest level stays in the cache as it is
MOST_FUSED_ENTRIES = 2**20  # on a larger level, the separate kernels' tidier reads win
MOST_ENTRIES_AT_ONCE = 1_800_000  # building levels in one launch allocates for the worst case
