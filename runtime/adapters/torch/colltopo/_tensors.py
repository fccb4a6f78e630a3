"""Tensors and reductions in the runtime's terms."""

import torch
import torch.distributed as dist
from torch import Tensor

from ._library import Op, Type

# The runtime's type, and how many of it make one element.
_NUMBERS = {
    torch.float32: (Type.FLOAT32, 1),
    torch.float64: (Type.FLOAT64, 1),
    torch.float16: (Type.FLOAT16, 1),
    torch.bfloat16: (Type.BFLOAT16, 1),
    torch.int8: (Type.INT8, 1),
    torch.int16: (Type.INT16, 1),
    torch.int32: (Type.INT32, 1),
    torch.int64: (Type.INT64, 1),
    torch.uint8: (Type.UINT8, 1),
    torch.uint16: (Type.UINT16, 1),
    torch.uint32: (Type.UINT32, 1),
    torch.uint64: (Type.UINT64, 1),
    torch.complex32: (Type.FLOAT16, 2),
    torch.complex64: (Type.FLOAT32, 2),
    torch.complex128: (Type.FLOAT64, 2),
}

_ADDING = {"SUM": Op.SUM, "AVG": Op.AVERAGE, "PREMUL_SUM": Op.SCALED_SUM}
_ORDERING = {"PRODUCT": Op.PRODUCT, "MIN": Op.MIN, "MAX": Op.MAX}
_BITWISE = {"BAND": Op.AND, "BOR": Op.OR, "BXOR": Op.XOR}
_LOGICAL = {"SUM": Op.OR, "MAX": Op.OR, "PRODUCT": Op.AND, "MIN": Op.AND} | _BITWISE


def _operations(dtype: torch.dtype) -> dict[str, Op]:
    if dtype == torch.bool:
        return _LOGICAL
    if dtype.is_complex:
        return _ADDING
    if dtype.is_floating_point:
        return _ADDING | _ORDERING
    return {"SUM": Op.SUM, "AVG": Op.AVERAGE} | _ORDERING | _BITWISE


def element(dtype: torch.dtype) -> tuple[Type, int]:
    """Types without arithmetic, such as float8, travel as bytes."""
    return _NUMBERS.get(dtype) or (Type.UINT8, dtype.itemsize)


_REDUCTIONS = {
    (dtype, getattr(dist.ReduceOp, name).value): (*element(dtype), op)
    for dtype in [*_NUMBERS, torch.bool]
    for name, op in _operations(dtype).items()
}


def reduction(dtype: torch.dtype, reduce_op: dist.ReduceOp) -> tuple[Type, int, Op, float | None]:
    """What element() gives, then the operation and its scale."""
    kind = reduce_op.op
    found = _REDUCTIONS.get((dtype, kind.value))
    if found is None:
        raise ValueError(f"coll-topo: cannot reduce {dtype} with ReduceOp.{kind.name}")
    if found[2] != Op.SCALED_SUM:
        return *found, None
    return *found, float(reduce_op.__getstate__()[1])  # type: ignore[index]


def is_plain(tensor: Tensor) -> bool:
    """Whether its memory holds its values, in order."""
    if tensor.layout != torch.strided:
        raise ValueError(f"coll-topo: this operation does not take {tensor.layout} tensors")
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def scratch(like: Tensor, count: int) -> Tensor:
    return torch.empty(count, dtype=like.dtype, device=like.device)


def readable(tensor: Tensor) -> Tensor:
    return tensor if is_plain(tensor) else joined([tensor])


def writable(tensor: Tensor) -> Tensor:
    return tensor if is_plain(tensor) else scratch(tensor, tensor.numel())


def joined(parts: list[Tensor]) -> Tensor:
    """A new flat tensor with the values of all parts."""
    whole = scratch(parts[0], sum(part.numel() for part in parts))
    with torch.inference_mode():
        for part, piece in zip(parts, _pieces(whole, parts), strict=True):
            piece.copy_(part)
    return whole


def distribute(whole: Tensor, parts: list[Tensor]) -> None:
    """The reverse of joined()."""
    with torch.inference_mode():  # the only mode that may write to every kind of tensor
        for part, piece in zip(parts, _pieces(whole, parts), strict=True):
            if part.is_sparse:
                part.copy_(piece.to_sparse(part.sparse_dim()))
            else:
                part.copy_(piece)


def _pieces(whole: Tensor, parts: list[Tensor]) -> list[Tensor]:
    flat = whole.view(-1).split_with_sizes([part.numel() for part in parts])
    return [piece.view(part.shape) for piece, part in zip(flat, parts, strict=True)]


def apart(source: Tensor, target: Tensor, in_place_at: int | None = None) -> Tensor:
    """`source`, or a copy if it overlaps `target` other than at this offset in bytes."""
    offset = source.data_ptr() - target.data_ptr()
    clashes = -source.nbytes < offset < target.nbytes and offset != in_place_at
    return joined([source]) if clashes else source


def require(what: str, tensors: list[Tensor], like: Tensor, count: int | None = None) -> None:
    """Checks what the runtime cannot, since it sees only addresses."""
    for tensor in tensors:
        if (tensor.dtype, tensor.device) != (like.dtype, like.device):
            raise ValueError(
                f"coll-topo: {what} is {tensor.dtype} on {tensor.device}, "
                f"but must be {like.dtype} on {like.device}"
            )
        if count is not None and tensor.numel() != count:
            raise ValueError(
                f"coll-topo: {what} has {tensor.numel()} elements, but must have {count}"
            )
