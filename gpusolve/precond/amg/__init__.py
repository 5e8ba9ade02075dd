"""Algebraic multigrid by pairwise aggregation."""

from gpusolve.precond.amg.multigrid import amg

__all__ = ["amg"]
