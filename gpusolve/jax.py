"""A solve that JAX can compile, differentiate and batch.

It is one primitive, whose operands are b, x0 if there is one, and then A's arrays with the values
first. Outside `jit` it is a plain call. Inside, XLA calls back with its own buffers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpusolve.autodiff import Assembled, Constant, LeftSide, Task, check_no_setup
from gpusolve.runtime import CPU, Array, float_type, like, native, select
from gpusolve.runtime.exchange import CUDA, jax_sparse_arrays, sparse_view, warn_if_rounded
from gpusolve.runtime.subnormals import keeping_subnormals
from gpusolve.solver import Solver
from gpusolve.solver.arguments import iteration_limit, tolerances

try:
    import jax
    import jax.numpy as jnp
    from jax.experimental import sparse
    from jax.experimental.buffer_callback import buffer_callback
    from jax.extend.core import Primitive
    from jax.interpreters import ad, batching, mlir
except ImportError as error:
    raise ImportError("gpusolve.jax needs a recent JAX: pip install --upgrade jax") from error

__all__ = ["solve"]

_ADVICE = (
    "trace the function again, after jax.clear_caches() if it is jitted, or pass the matrix to it "
    "as a BCSR argument"
)


def solve(
    A: Any,
    b: Any,
    *,
    x0: Any = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    **setup: Any,
) -> jax.Array:
    """Solves `A @ x = b` under `jit`, `grad`, `jvp` and `vmap`, in `b` and in `A`'s values.

    `A` is a BCSR or BCOO matrix or a dense JAX array. It may also be a `Solver`, whose set-up is
    reused, or any matrix that `Solver` takes, and is then a constant. The other keywords are those
    of `Solver`. `rtol` and `maxiter` hold for the derivatives' solves too.
    """
    left_side: LeftSide
    setup = {name: native(value) for name, value in setup.items()}  # while JAX can be asked
    if isinstance(A, sparse.BCSR | sparse.BCOO):
        form, arrays = jax_sparse_arrays(A)
        left_side = Assembled(partial(sparse_view, form, A.shape), setup)
        shape, dtype = A.shape, A.dtype
    elif isinstance(A, jax.Array):
        form, arrays, shape, dtype = "dense", [A], A.shape, A.dtype
        left_side = Assembled(lambda dense: dense, setup)
    else:
        if isinstance(A, Solver):
            check_no_setup(setup)
        solver = A if isinstance(A, Solver) else Solver(A, **setup)
        left_side, system = Constant(solver, _ADVICE), solver._open_chain().system
        form, arrays, shape, dtype = "constant", [], (system.n, system.n), system.dtype
    b = jnp.asarray(b)
    if b.ndim not in (1, 2) or shape != (len(b), len(b)):
        raise ValueError(
            f"A has shape {shape} and b has {b.shape}; pass (n, n) with (n,) or (n, k), "
            "and use jax.vmap for batches"
        )
    if arrays:
        dtype = _floating(dtype, "A")
        arrays[0] = arrays[0].astype(dtype)
    exact = np.result_type(dtype, _floating(b.dtype, "b"))
    b = b.astype(jax.dtypes.canonicalize_dtype(exact))
    warn_if_rounded(exact, b.dtype, stacklevel=2)
    tolerances(rtol, 0, exact)  # now, and not in the middle of a compiled function
    task = Task(rtol, iteration_limit(maxiter))
    guess = [] if x0 is None else [jnp.asarray(x0)]
    if guess and guess[0].shape != b.shape:
        raise ValueError(f"x0 has shape {guess[0].shape}, but b has {b.shape}; they must agree")
    return _solve_p.bind(b, *guess, *arrays, call=_Call(left_side, form, task, len(guess)))


def _floating(dtype: Any, name: str) -> np.dtype:
    if jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize < 4:  # NumPy has no bfloat16
        return np.dtype(np.float32)
    return jax.dtypes.canonicalize_dtype(float_type(dtype, name))


@dataclass(frozen=True, eq=False)
class _Call:
    """A callable, since JAX's caches hold those weakly. Anything else would keep its solver."""

    left_side: LeftSide
    form: str  # "csr", "coo", "dense" or "constant"
    task: Task
    guesses: int  # 0 or 1

    def __call__(self, b: Array, *rest: Array) -> Array:
        x0, arrays = rest[0] if self.guesses else None, list(rest[self.guesses :])
        with select.device_of(b).activate():
            x = self.left_side.solve(arrays, b, x0, self.task, stacklevel=1)
            return x.astype(b.dtype, copy=False)

    def derivative(self, task: Task, b: Any, rest: Sequence[Any]) -> Any:
        return _solve_p.bind(b, *rest[self.guesses :], call=replace(self, task=task, guesses=0))


def _at_once(b: Any, *rest: Any, call: _Call) -> jax.Array:
    b = jnp.asarray(b)
    return like(call(native(b), *(native(jnp.asarray(each)) for each in rest)), b)


def _compiled(b: Any, *rest: Any, call: _Call) -> jax.Array:
    def callback(context: Any, out: Any, *buffers: Any) -> None:
        memory, card = out.__dlpack_device__()
        device = select.gpu(card) if memory == CUDA else CPU
        with keeping_subnormals(), device.activate():
            if device is not CPU:
                device.xp.cuda.runtime.streamSynchronize(context.stream)
            device.xp.asarray(out)[...] = call(*map(device.xp.asarray, buffers))
            device.synchronize()

    return buffer_callback(callback, jax.ShapeDtypeStruct(b.shape, b.dtype))(b, *rest)


def _product(call: _Call, values: Any, indices: Sequence[Any], x: Any) -> Any:
    """A·x or Aᴴ·x. Indices out of range are padding."""
    values = values.astype(x.dtype)
    if call.form == "dense":
        return jnp.matmul(
            values.conj().T if call.task.is_adjoint else values, x, precision="highest"
        )
    # Or XLA would work through constant indices while it compiles, which takes far longer.
    indices = jax.lax.optimization_barrier(indices)
    if call.form == "coo":
        rows, columns = indices[0].T
    else:
        columns, indptr = indices
        rows = jnp.zeros(len(values), indptr.dtype).at[indptr[1:]].add(1, mode="drop").cumsum()
    if call.task.is_adjoint:
        values, rows, columns = values.conj(), columns, rows
    terms = jnp.expand_dims(values, range(1, x.ndim)) * x.at[columns].get(mode="fill", fill_value=0)
    return jnp.zeros_like(x).at[rows].add(terms, mode="drop")


def _jvp(operands: Sequence[Any], tangents: Sequence[Any], *, call: _Call) -> tuple[Any, Any]:
    x, first = _solve_p.bind(*operands, call=call), 1 + call.guesses
    terms = [] if type(tangents[0]) is ad.Zero else [tangents[0]]
    if call.form != "constant" and type(tangents[first]) is not ad.Zero:
        terms.append(_product(call, tangents[first], operands[first + 1 :], -x))
    if not terms:
        return x, jnp.zeros_like(x)
    return x, call.derivative(call.task.forwards(), sum(terms[1:], terms[0]), operands[1:])


def _transpose(cotangent: Any, b: Any, *rest: Any, call: _Call) -> list[Any]:
    """JAX transposes without conjugating."""
    y = call.derivative(call.task.backwards(), ad.instantiate_zeros(cotangent).conj(), rest)
    return [y.conj(), *[None] * len(rest)]


def _batch(operands: Sequence[Any], axes: Sequence[Any], *, call: _Call) -> tuple[Any, int]:
    """A batch of right-hand sides becomes columns. A batch of matrices takes turns."""
    size = next(a.shape[axis] for a, axis in zip(operands, axes, strict=True) if axis is not None)

    def batch_last(array: Any, axis: int | None) -> Any:
        if axis is None:
            return jnp.broadcast_to(array[..., None], (*array.shape, size))
        return jnp.moveaxis(array, axis, -1)

    def member(k: Any) -> Any:
        pairs = zip(operands, axes, strict=True)
        return _solve_p.bind(*(a if at is None else a.take(k, at) for a, at in pairs), call=call)

    first = 1 + call.guesses
    if any(axis is not None for axis in axes[first:]):
        return jax.lax.map(member, jnp.arange(size)), 0
    vectors = list(map(batch_last, operands[:first], axes))
    x = _solve_p.bind(*(jax.lax.collapse(v, 1) for v in vectors), *operands[first:], call=call)
    return x.reshape(vectors[0].shape), vectors[0].ndim - 1


_solve_p = Primitive("gpusolve")
_solve_p.def_impl(_at_once)
_solve_p.def_abstract_eval(lambda b, *rest, call: b)
mlir.register_lowering(_solve_p, mlir.lower_fun(_compiled, multiple_results=False))
ad.primitive_jvps[_solve_p] = _jvp
ad.primitive_transposes[_solve_p] = _transpose
batching.primitive_batchers[_solve_p] = _batch
