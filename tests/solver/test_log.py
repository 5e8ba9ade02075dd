import logging

import scipy.sparse as sp

from gpusolve import Solver
from tests.reference import grid


def test_the_log_tells_of_choices_and_fallbacks(caplog, capfd, rng):
    A = grid(12) - sp.eye_array(144)  # indefinite, which only CG finds out
    solver = Solver(A, precond="jacobi", device="cpu")
    solver.solve(b := rng.standard_normal(144))
    assert not caplog.records
    assert capfd.readouterr() == ("", "")
    with caplog.at_level(logging.INFO, "gpusolve"):
        solver.solve(b)
        solver.update(grid(12), rebuild=True)
        solver.solve(b)
        solver.update(A)
    assert {(each.name, each.levelname) for each in caplog.records} == {("gpusolve", "INFO")}
    fallback, set_up, update = caplog.messages
    assert fallback.startswith("cg with jacobi ended as 'not_positive_definite' at iteration")
    assert fallback.endswith("going on by minres with jacobi")
    assert set_up.startswith("set up in")
    assert update.startswith("updated in")
    assert update.endswith(str(solver).removeprefix("Solver "))


def test_the_log_tells_when_factoring_takes_over(caplog, rng):
    A = grid(120)
    solver = Solver(A, device="cpu")
    with caplog.at_level(logging.INFO, "gpusolve"):
        methods = [solver.solve(rng.standard_normal((A.shape[0], 40))).method for _ in range(2)]
    assert methods == ["direct", "direct"]
    assert sum(each.startswith("factored A into about") for each in caplog.messages) == 1
