"""The tuned thresholds of multigrid on nodes, each with its reason. Kernels include this file."""

from typing import NamedTuple


class Sieve(NamedTuple):
    """For the search, without near-null vectors."""

    slow: float  # an error of which a step removes less than this share is kept as a vector
    steps: int


# Both leave 0.3% of the other errors; leaving 8% doubles the iterations. The second round's vectors
# are better rough, since smooth ones would be alike on each aggregate.
FIRST_SIEVE, SECOND_SIEVE = Sieve(0.07, 12), Sieve(0.2, 7)


class Recipe(NamedTuple):
    strong: float  # of a link between scaled nodes; it is halved on each level
    reach: int  # of a root on the finest level, in links
    # Weights, over the level's largest eigenvalue:
    vector_sweeps: tuple[float, ...]  # on the near-null vectors
    prolongator_sweeps: tuple[float, ...]
    sweeps: tuple[float, ...]
    usual_locking: float = 0.035  # the most that even cells have
    may_stretch: bool = False  # whether more of it calls for a look at the cells
    finest_sweeps: tuple[float, ...] = ()  # if that level takes others
    light_sweeps: tuple[float, ...] = ()  # of coarse levels, unless bending needs double precision
    sieve: Sieve = FIRST_SIEVE


# Near Chebyshev smoothing of the fourth kind (Lottes, Numer. Linear Algebra Appl. 30, 2023). Under
# each recipe, no error grows unless the eigenvalue's estimate is too low by a further 14%.
TWO_SWEEPS, THREE_SWEEPS = (1.15, 3.0), (1.05, 1.65, 5.0)
# Where stiffness jumps, a threshold of 0 takes four times the iterations, and 0.06 twice the time.
SOLID = Recipe(0.025, 2, (), (1.6,), TWO_SWEEPS, usual_locking=0.022, may_stretch=True)
# A plane body's coarse levels stay sparse under a higher threshold, and its spectrum is narrow.
PLANE = Recipe(0.08, 2, (), (1.5,), (1.2, 3.2), may_stretch=True)
# Where its stiffness jumps, a still higher one saves up to half the iterations.
UNEVEN_PLANE = PLANE._replace(strong=0.12)
# Where it does not, less work costs hardly any.
EVEN_PLANE = PLANE._replace(light_sweeps=(1.7,), sieve=Sieve(0.2, 5))
WIDEST_EVEN_PLANE = 30  # of the diagonal; free corners and distorted cells make it 4 to 10
# Bending needs small aggregates, which a shell can afford since its blocks do not grow with them.
SHELL = Recipe(0.1, 1, (), (1.25,), THREE_SWEEPS)
# Vectors such as a picture's colours are far from null where the values are known.
SCALAR = Recipe(0.05, 2, TWO_SWEEPS, (1.8,), THREE_SWEEPS)
THIN = 12  # blocks in a mean row; a mesh of a surface has 7 or 9, and one of a solid 15 or more

# Locking: thin shells, flat cells and rubber have many soft motions that are not rigid. The measure
# is the share of a random error's square that six sweeps leave: 0.01 to 0.03 in a usual solid.
TRIAL_SWEEPS = 6
MORE_SWEEPS = 4  # beyond the usual: a third fewer iterations, in the same time
# Beyond this, sweeps only pay with a smoother prolongator, which needs large aggregates.
LOCKING, MOST_SWEEPS = 0.065, 12
HEADROOM = 1.12  # over the largest eigenvalue, since a long polynomial rises steeply past its range

# Stretched cells. Even linear ones have a stretch of 0.1 to 0.4, and their coarse levels up to 0.2.
STRETCHED, STILL_STRETCHED = 0.48, 0.29
MOST_PLAIN = 2  # levels with an unsmoothed prolongator; a third can double the iterations
SCATTERED_PULL = 0.42  # the mean strongest one is up to 0.37 in Delaunay's tetrahedra
# Long tetrahedra cut from boxes have little stretch, but a pull of 0.29 where even ones have 0.2.
LONG_PULL, REGULAR_TETRAHEDRA = 0.27, 19  # the second is the most blocks in one of their rows
LOCKING_PER_STRETCH = 0.05  # stretched quadratic cells have up to 0.04, and rubber has more
STRONG_PULL = 0.6  # of the strongest; the diagonals of a flat cell have 0.25
LEAST_PULL = 1e-6  # so that a node with no strong link can still join an aggregate
STRETCHED_LOCKING, STRETCHED_SWEEPS = 0.1, 6  # beyond it, rubber may hide behind the stretch

# Levels
MOST_KEPT = 0.45  # of a level's unknowns; more would make the next level far denser than this one
HUB_ROW, HUB_SHARE = 2000, 20  # entries, and times the mean: a smoothed P would fill in around it
CPU_DENSE = 400  # rows of the level that the CPU inverts
LANCZOS_STEPS = 10  # enough to notice a single eigenvalue that the sweeps would amplify
MARGIN = 1.03  # on their estimate of the largest eigenvalue, which is too low
MOST_DRIFT = 0.3  # of that eigenvalue in an update, for a prolongator to do with the last one

# The cycle
REVISIT = 1.35  # the weight of each of two visits; it must stay below 2
SHRINKAGE = 1.8  # a level is only visited twice if the one above has this many times its entries

# Rounding
DEPENDENT = 1e-10  # a vector with no more of its size outside the others adds nothing
LOST_PIVOT = 1e-14  # of its diagonal entry
NO_ENERGY = 1e-11  # of a coarse unknown: its aggregate is a whole free body
# Of the coarsest diagonal. The inverse drops a pivot that is not positive, so lowering the diagonal
# grounds each null vector, known or not, which would otherwise amplify rounding errors.
SHIFT = -1e-12
LEAST_FOR_SINGLE = 5e-8  # eigenvalue of the scaled A; rounding would drown a smaller one
WIDEST_FOR_SINGLE = 1e60  # the largest diagonal entry over the smallest

# Without near-null vectors
# A stiff inclusion's shifts swamp its turns. A cycle then still corrects this much of what the
# first sieve has left, against 0.03 in a uniform body.
UNSIFTED, FINE_SIEVE = 0.1, Sieve(0.07, 36)
LEAST_FOR_LOAD = 1e-9  # eigenvalue; under a load, a softer motion would hide all the others
SLENDER = 2e-3  # the share of its stiffness that the softest motion keeps, once it may rotate
# Unsmoothed levels overrate that share. Only those across long cells, whose aggregates have so many
# nodes, can afford more vectors in doubt.
SLENDER_IF_LONG, ACROSS_LONG_CELLS = 1e-2, 5.5

# Without components either
SWEEPS_SIEVE = Sieve(0.02, 36)
LEAST_SMOOTH = 2e-4  # of a random vector; those sweeps leave 5e-5 where nothing is smooth
APART = 0.3  # the mean |a − b| / (|a| + |b|) of linked unknowns: 0.1 to 0.25, or 0.35 up in a solid
TOP_OF_CYCLE = 2.0  # no eigenvalue of scalar multigrid times A is larger
# With the share that each may leave. Scalar problems pass the first. A compact solid that needs
# 30 iterations passes the second, and a shell that needs 200 leaves 0.075.
SHORT_TRIAL, LONG_TRIAL = (Sieve(0.15, 3), 0.15), (Sieve(0.02, 14), 0.04)
MOTIONS = 6  # vectors to look for: a solid's, since nothing shows that a body is plane
STUBBORN = 0.1  # of the errors; if a cycle corrects less, one round may leave 200 iterations
