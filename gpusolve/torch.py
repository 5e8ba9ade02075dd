"""A solve that PyTorch can differentiate, forwards and backwards, and batch."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gpusolve.autodiff import Assembled, Constant, LeftSide, Revalued, Task, check_no_setup
from gpusolve.runtime import CPU, like, native, select
from gpusolve.solver import Solver

try:
    import torch
    from torch import Tensor
    from torch.fx.experimental.proxy_tensor import get_proxy_mode
except ImportError as error:
    raise ImportError("gpusolve.torch needs PyTorch: pip install torch") from error

__all__ = ["solve"]


@torch.compiler.disable
def solve(
    A: Any,
    b: Tensor,
    *,
    values: Tensor | None = None,
    x0: Any = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    **setup: Any,
) -> Tensor:
    """Solves `A @ x = b`, differentiably in `b` and in the values of a sparse or dense tensor `A`.

    `A` may also be a `Solver`, whose set-up is reused, or any matrix that `Solver` takes. It is
    then a constant, unless a `Solver` comes with `values`: a dense tensor that stands in for its
    entries, in the order of sorted CSR. The other keywords are those of `Solver`. `rtol` and
    `maxiter` hold for the derivatives' solves too.
    """
    if not _is_dense(b):
        raise ValueError("b must be a dense tensor; convert it, or use gpusolve.solve")
    if b.ndim not in (1, 2):
        raise ValueError(f"b has shape {tuple(b.shape)}; pass (n,) or (n, k), or use torch.vmap")
    if values is not None and not (isinstance(A, Solver) and _is_dense(values)):
        raise ValueError("values= takes a dense tensor, and needs a Solver in place of A")
    for name, tensor in (("A", A), ("values", values)):
        if isinstance(tensor, Tensor) and tensor.device != b.device:
            raise ValueError(f"{name} is on {tensor.device}, but b is on {b.device}; move one")
    if isinstance(A, Solver):
        check_no_setup(setup)
        matrix = _of_solver(A, values)
    else:
        matrix, values = _of_matrix(A, setup)
    return _Solve.apply(values, b, x0, matrix, Task(rtol, maxiter))


def _is_dense(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and tensor.layout == torch.strided


class _Matrix:
    """A as a function of a tensor of values."""

    def __init__(
        self,
        left_side: LeftSide,
        coordinates: Callable[[], tuple[Tensor, Tensor]] | None = None,  # None: A is dense
        reads_values: bool = True,
    ) -> None:
        self.left_side, self._coordinates, self.reads_values = left_side, coordinates, reads_values

    def product(self, values: Tensor, x: Tensor, is_adjoint: bool) -> Tensor:
        """A·x or Aᴴ·x"""
        values = (values.conj() if is_adjoint else values).to(x.dtype)
        if self._coordinates is None:
            return (values.mT if is_adjoint else values) @ x
        rows, columns = self._coordinates()[:: -1 if is_adjoint else 1]
        images = [
            torch.zeros_like(v).index_add(0, rows, values * v.index_select(0, columns))
            for v in _columns(x)
        ]
        return torch.stack(images, 1).reshape(x.shape) if images else x

    def outer(self, left: Tensor, right: Tensor, is_adjoint: bool) -> Tensor:
        """left·rightᴴ or its adjoint, at A's entries."""
        left, right = (right, left) if is_adjoint else (left, right)
        if self._coordinates is None:
            return _columns(left).mT @ _columns(right).conj()
        rows, columns = self._coordinates()
        total = left.new_zeros(()).expand(len(rows))
        for u, v in zip(_columns(left), _columns(right), strict=True):  # at once would take nnz·k
            total = torch.addcmul(total, u.index_select(0, rows), v.conj().index_select(0, columns))
        return total


def _columns(x: Tensor) -> Tensor:
    return x[None] if x.ndim == 1 else x.mT


def _of_solver(solver: Solver, values: Tensor | None) -> _Matrix:
    if values is None:
        advice = "finish the backward pass before that, or pass the entries as values="
        return _Matrix(Constant(solver, advice))
    left_side, place = Revalued(solver), values.device

    def coordinates() -> Any:
        home = select.gpu(place.index) if place.type == "cuda" else CPU
        return tuple(like(each, values) for each in left_side.coordinates(home))

    return _Matrix(left_side, coordinates)


def _of_matrix(A: Any, setup: dict[str, Any]) -> tuple[_Matrix, Tensor | None]:
    """And its values, if they are a tensor. Set-up waits until `torch.func` has unwrapped them."""
    if _is_dense(A):
        return _Matrix(Assembled(lambda dense: dense, setup)), A
    if not (isinstance(A, Tensor) and A.requires_grad and torch.is_grad_enabled()):
        return _Matrix(Assembled(lambda: A, setup)), None
    if A.layout != torch.sparse_csr:
        A = A.to_sparse_coo().coalesce()
    entries = A.detach()

    def coordinates() -> tuple[Tensor, Tensor]:
        if entries.layout == torch.sparse_coo:
            return entries.indices().unbind()
        lengths, columns = entries.crow_indices().diff(), entries.col_indices()
        return torch.repeat_interleave(lengths, output_size=len(columns)), columns

    return _Matrix(Assembled(lambda: entries, setup), coordinates, reads_values=False), _values(A)


def _values(A: Tensor) -> Tensor:
    """The values of a sparse tensor, as a part of the graph.

    The backward pass of `torch.sparse_csr_tensor` makes the gradient dense, which no large matrix
    survives. So the gradient goes straight to the values that A was made from.
    """
    if type(A.grad_fn).__name__ == "SparseCompressedTensorBackward0":
        source = next(node for node, _ in A.grad_fn.next_functions if node)
        if hasattr(source, "variable"):  # a leaf, which an optimiser may have changed
            return source.variable
        # No public name leads to any other. If it has been freed or changed, so has the graph
        # that made it, and PyTorch says so in a backward pass.
        with suppress(AttributeError, RuntimeError):
            return A.grad_fn._saved_values
    return A.values()


class _Solve(torch.autograd.Function):
    """Solves with A or Aᴴ. Its derivatives call it again, so they can be differentiated too."""

    @staticmethod
    def forward(values: Tensor | None, b: Tensor, x0: Any, matrix: _Matrix, task: Task) -> Tensor:
        if get_proxy_mode():  # which would record x as a constant
            raise NotImplementedError(
                "make_fx and torch.func.linearize cannot record a solve; use torch.compile or "
                "torch.func.jvp"
            )
        arrays = [native(values)] if values is not None and matrix.reads_values else []
        return like(matrix.left_side.solve(arrays, native(b), native(x0), task, stacklevel=5), b)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], x: Tensor) -> None:
        values, b, _, ctx.matrix, ctx.task = inputs
        ctx.b_type = b.dtype
        if values is not None:  # or no derivative needs x, and the caller may overwrite it
            ctx.save_for_backward(values, x)
        ctx.save_for_forward(values, x)
        ctx.set_materialize_grads(False)

    @staticmethod
    @torch.compiler.disable  # a backward pass inside a compiled function comes here by itself
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, ...]:
        if gradient is None:
            return (None,) * 5
        saved: Any = ctx.saved_tensors or (None, None)
        (values, x), of_values = saved, None
        y = _Solve.apply(values, gradient, None, ctx.matrix, ctx.task.backwards())
        if ctx.needs_input_grad[0]:
            of_values = _as_gradient(ctx.matrix.outer(-y, x, ctx.task.is_adjoint), values.dtype)
        return of_values, _as_gradient(y, ctx.b_type), None, None, None

    @staticmethod
    def jvp(ctx: Any, of_values: Tensor | None, of_b: Tensor | None, *others: Any) -> Tensor:
        values, x = ctx.saved_tensors
        change = _Residual.apply(of_values, x, of_b, ctx.matrix, ctx.task.is_adjoint)
        return _Solve.apply(values, change, None, ctx.matrix, ctx.task.forwards())

    @staticmethod
    def vmap(
        info: Any, axes: tuple[Any, ...], values: Any, b: Tensor, x0: Any, *rest: Any
    ) -> tuple[Tensor, int]:
        """A batch of right-hand sides becomes columns. A batch of matrices takes turns."""

        def batch_last(tensor: Tensor, axis: int | None) -> Tensor:
            if axis is None:
                return tensor[..., None].expand(*tensor.shape, info.batch_size)
            return tensor.movedim(axis, -1)

        b = batch_last(b, axes[1])
        x0 = None if x0 is None else batch_last(torch.as_tensor(x0), axes[2])
        if axes[0] is None:
            x = _Solve.apply(values, b.flatten(1), None if x0 is None else x0.flatten(1), *rest)
            return x.reshape(b.shape), b.ndim - 1
        guesses = [None] * info.batch_size if x0 is None else x0.unbind(-1)
        members = zip(values.unbind(axes[0]), b.unbind(-1), guesses, strict=True)
        return torch.stack([_Solve.apply(*each, *rest) for each in members]), 0


# On every call `apply` would find the signature and bind it, to fill in defaults. There are none.
vars(_Solve.forward)["__signature__"] = inspect.signature(lambda *inputs: None)


class _Residual(torch.autograd.Function):
    """b − A·x or b − Aᴴ·x, where None is zero.

    In a `jvp` rule, only a Function passes on the tangents of an outer `jvp`. Plain operations
    would drop them in silence.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(values: Any, x: Tensor, b: Any, matrix: _Matrix, is_adjoint: bool) -> Tensor:
        r = torch.zeros_like(x) if values is None else -matrix.product(values, x, is_adjoint)
        return r if b is None else r + b

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], r: Tensor) -> None:
        values, x, b, *ctx.rest = inputs
        ctx.b_type = None if b is None else b.dtype
        ctx.save_for_backward(values, x)
        ctx.save_for_forward(values, x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, x), (matrix, is_adjoint), of_values, of_x = ctx.saved_tensors, ctx.rest, None, None
        if values is not None:
            of_values = _as_gradient(matrix.outer(-gradient, x, is_adjoint), values.dtype)
            of_x = -matrix.product(values, gradient, not is_adjoint)
        return of_values, of_x, ctx.b_type and _as_gradient(gradient, ctx.b_type), None, None

    @staticmethod
    def jvp(ctx: Any, of_values: Any, of_x: Tensor, of_b: Any, *others: Any) -> Tensor:
        values, x = ctx.saved_tensors
        inner = _Residual.apply(values, of_x, of_b, *ctx.rest)
        return _Residual.apply(of_values, x, inner, *ctx.rest)


def _as_gradient(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if dtype.is_complex else tensor.real
