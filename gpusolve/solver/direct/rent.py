"""Iterate or factor is a problem of rent or buy. This keeps the account, in price.py's units."""

from gpusolve.analysis.system import MatrixSystem
from gpusolve.runtime import CPU, UNCOMPILED
from gpusolve.solver.choice import Choice
from gpusolve.solver.direct.lu import Lu
from gpusolve.solver.direct.price import NEARLY_A_TREE

# By preconditioner: the work of a step and of set-up for each entry, and a step's launches.
PER_ENTRY = {"amg": (4.0, 40.0, 12), "ilu": (3.0, 150.0, 8), "jacobi": (0.8, 0.0, 1)}
PER_ROW = 3.0  # the method's own vectors
LAUNCH, SETUP_LAUNCHES = 1e4, 20  # the work that a launch stands for; set-up's, in steps
GPU_SPEED_UP = 40
# For a small system: the work of a launch in NumPy, and of compiling what NumPy cannot run.
NUMPY_LAUNCH, COMPILING = 1e5, 5e9
# Steps to expect before any were seen: where the choice suits A, and elsewhere.
FEW_STEPS, MANY_STEPS = 15, 100
STEPS_WITH_MODES, STEPS_IF_INDEFINITE = 25, 300
NEARLY_LAPLACIAN = 1.01  # a row's other entries over its diagonal
# Off-diagonal sums below this share of the diagonal bound Jacobi's count at about 50, and
# multigrid's set-up alone costs more than that.
DOMINANT_COUPLING = 0.93
# Factors only count as a saving where substitution takes under half the work of iterating, since
# both figures are rough.
SUBSTITUTIONS = 2


class Rent:
    """Counts the work of one solver's iterations since its last update."""

    def __init__(self, system: MatrixSystem) -> None:
        self.lu, self.has_bought = Lu(system), False
        self.waiting = 0  # the columns of this solve that are not finished
        self._system, self._paid, self._columns = system, 0.0, 0

    def step(self, choice: Choice) -> float:
        per_entry, _, launches = PER_ENTRY[choice.precond]
        per_row = PER_ROW + (choice.restart / 2 if choice.method == "gmres" else 0)
        work = per_entry * self._system.matrix.pattern.size + per_row * self._system.n
        return self._on_device(work, launches) * (2 if choice.method == "bicgstab" else 1)

    def setup(self, choice: Choice) -> float:
        _, per_entry, launches = PER_ENTRY[choice.precond]
        entries = self._system.matrix.pattern.size
        if self._system.device is UNCOMPILED:
            is_in_numpy = choice.precond == "jacobi" and choice.method != "gmres"
            return 0.0 if is_in_numpy else COMPILING
        if choice.precond == "ilu":  # each entry meets a whole row
            per_entry += 2 * entries / max(self._system.n, 1)
        return self._on_device(per_entry * entries, SETUP_LAUNCHES * launches)

    def usual(self, choice: Choice) -> float:
        """The work to expect of a column's first choice."""
        if self._columns:
            return self._paid / self._columns
        if self._system.device is UNCOMPILED:
            return self._steps_if_small(choice) * self.step(choice)
        is_within = self._system.statistics.facts.coupling <= NEARLY_LAPLACIAN
        suits = is_within and choice.precond != "ilu" and choice.method != "minres"
        if choice.precond == "amg" and self._system.hints.vectors is not None:
            return STEPS_WITH_MODES * self.step(choice)
        return (FEW_STEPS if suits else MANY_STEPS) * self.step(choice)

    def _steps_if_small(self, choice: Choice) -> int:
        """With Jacobi. On a graph with hubs it often ends before the price could be found."""
        statistics, (n, entries) = self._system.statistics, self._system.matrix.extent
        is_expander = statistics.has_hubs and (entries - n) / 2 > NEARLY_A_TREE * n
        is_graph = statistics.facts.coupling <= NEARLY_LAPLACIAN and is_expander
        if statistics.facts.coupling <= DOMINANT_COUPLING or (is_graph and choice.is_cg):
            return FEW_STEPS
        return MANY_STEPS if self._system.sign else STEPS_IF_INDEFINITE

    def pay(self, work: float) -> None:
        """For a finished column."""
        self.waiting -= 1
        self._paid, self._columns = self._paid + work, self._columns + (work > 0)

    def passes_price(self, spent: float, ahead: float) -> bool:
        """Whether factors would have saved their price, if this column takes `ahead` more."""
        if self._would_save(spent, ahead):
            self.lu.find_price()
        return self._would_save(spent, ahead)

    def _would_save(self, spent: float, ahead: float) -> bool:
        price = self.lu.price
        instead = SUBSTITUTIONS * price.substitution
        earlier = max(self._paid - self._columns * instead, 0)
        later = (self.waiting - 1) * max(spent + ahead - instead, 0) if self.waiting > 1 else 0
        now = max(ahead, spent / 2) - price.substitution  # hope cannot put it off for ever
        return self.lu.fits and earlier + now + later >= price.work

    def least_to_spend(self, trust: float) -> float:
        """Until a column has spent this, `trust` times as much ahead cannot pass the price."""
        if not self.lu.fits:
            return float("inf")
        earlier = max(self._paid - self._columns * SUBSTITUTIONS * self.lu.price.substitution, 0)
        return (self.lu.price.work - earlier) / (max(self.waiting, 1) * (1 + trust))

    def _on_device(self, work: float, launches: int) -> float:
        if self._system.device is UNCOMPILED:
            return work + NUMPY_LAUNCH * launches
        return work / (1 if self._system.device is CPU else GPU_SPEED_UP) + LAUNCH * launches
