"""Translates each collective into a call of the runtime.

A side of a collective is one tensor, or a list with a tensor for each rank.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch.distributed as dist
from torch import Tensor

from ._library import Message, library, sizes
from ._tensors import apart, element, joined, readable, reduction, require, scratch, writable

Side = Tensor | list[Tensor]


class Call(NamedTuple):
    function: Callable[..., int]
    arguments: tuple[object, ...]  # those between the group and the options
    source: Tensor | None = None  # held for as long as the call runs
    target: Tensor | None = None  # what it writes
    outputs: list[Tensor] = []  # the caller's, to be filled from `target` unless they are it
    scale: float | None = None
    parts: "list[Call]" = []  # of a batch

    @property
    def tensor(self) -> Tensor | None:
        """One that shows which device the call is for."""
        return self.target if self.source is None else self.source


def _parts(what: str, side: Side, like: Tensor, ranks: int, each: int | None) -> list[Tensor]:
    """Checks a side that has a part for each rank, of `each` elements unless that is None."""
    if isinstance(side, Tensor):
        require(what, [side], like, None if each is None else each * ranks)
        return [side]
    if len(side) != ranks:
        raise ValueError(f"coll-topo: {what} lists {len(side)} tensors, for {ranks} ranks")
    require(what, side, like, each)
    return side


def _source(parts: list[Tensor]) -> Tensor:
    return readable(parts[0]) if len(parts) == 1 else joined(parts)


def _target(parts: list[Tensor]) -> Tensor:
    if len(parts) == 1:
        return writable(parts[0])
    return scratch(parts[0], sum(part.numel() for part in parts))


def _uneven(side: Side) -> list[int] | None:
    counts = [] if isinstance(side, Tensor) else [part.numel() for part in side]
    return counts if len(set(counts)) > 1 else None


def allreduce(tensor: Tensor, reduce_op: dist.ReduceOp) -> Call:
    kind, queues, op, scale = reduction(tensor.dtype, reduce_op)
    data = tensor.to_dense().contiguous() if tensor.is_sparse else readable(tensor)
    address = data.data_ptr()
    arguments = (address, address, data.numel() * queues, kind, op)
    return Call(library.ct_allreduce, arguments, data, data, [tensor], scale)


def reduce(tensor: Tensor, reduce_op: dist.ReduceOp, root: int, rank: int) -> Call:
    kind, queues, op, scale = reduction(tensor.dtype, reduce_op)
    data = readable(tensor)
    target = data if rank == root else None
    arguments = (data.data_ptr(), _address(target), data.numel() * queues, kind, op, root)
    return Call(library.ct_reduce, arguments, data, target, [tensor], scale)


def _address(tensor: Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def broadcast(tensor: Tensor, root: int, rank: int) -> Call:
    kind, queues = element(tensor.dtype)
    data = readable(tensor) if rank == root else writable(tensor)
    arguments = (data.data_ptr(), data.numel() * queues, kind, root)
    return Call(library.ct_broadcast, arguments, data, None if rank == root else data, [tensor])


def allgather(output: Side, tensor: Tensor, rank: int, ranks: int) -> Call:
    kind, queues = element(tensor.dtype)
    counts = _uneven(output)
    outputs = _parts("the output", output, tensor, ranks, None if counts else tensor.numel())
    target = _target(outputs)
    source = apart(readable(tensor), target, rank * tensor.nbytes)
    if counts:
        require("the input", [tensor], tensor, counts[rank])
        return _exchange(target, counts, source, [counts[rank]] * ranks, outputs, [0] * ranks)
    arguments = (source.data_ptr(), target.data_ptr(), tensor.numel() * queues, kind)
    return Call(library.ct_allgather, arguments, source, target, outputs)


def reduce_scatter(
    tensor: Tensor, inputs: Side, reduce_op: dist.ReduceOp, rank: int, ranks: int
) -> Call:
    kind, queues, op, scale = reduction(tensor.dtype, reduce_op)
    counts = _uneven(inputs)
    source = _source(_parts("the input", inputs, tensor, ranks, None if counts else tensor.numel()))
    target = writable(tensor)
    source = apart(source, target, -rank * tensor.nbytes)
    function, count = library.ct_reduce_scatter, tensor.numel() * queues
    if counts:
        require("the output", [tensor], tensor, counts[rank])
        function = library.ct_reduce_scatterv
    amount = sizes([each * queues for each in counts]) if counts else count
    arguments = (source.data_ptr(), target.data_ptr(), amount, kind, op)
    return Call(function, arguments, source, target, [tensor], scale)


def gather(output: Side, tensor: Tensor, root: int, rank: int, ranks: int) -> Call:
    kind, queues = element(tensor.dtype)
    source, target, outputs = readable(tensor), None, []
    if rank == root:
        outputs = _parts("the output", output, tensor, ranks, tensor.numel())
        target = _target(outputs)
        source = apart(source, target, rank * tensor.nbytes)
    arguments = (source.data_ptr(), _address(target), tensor.numel() * queues, kind, root)
    return Call(library.ct_gather, arguments, source, target, outputs)


def scatter(tensor: Tensor, inputs: Side, root: int, rank: int, ranks: int) -> Call:
    kind, queues = element(tensor.dtype)
    source, target = None, writable(tensor)
    if rank == root:
        source = _source(_parts("the input", inputs, tensor, ranks, tensor.numel()))
        source = apart(source, target, -rank * tensor.nbytes)
    arguments = (_address(source), target.data_ptr(), tensor.numel() * queues, kind, root)
    return Call(library.ct_scatter, arguments, source, target, [tensor])


def _exchange(
    target: Tensor,
    received: list[int],
    source: Tensor,
    sent: list[int],
    outputs: list[Tensor],
    sent_from: list[int] | None = None,
) -> Call:
    kind, queues = element(source.dtype)
    arguments = (
        source.data_ptr(),
        sizes([count * queues for count in sent]),
        sent_from and sizes(sent_from),
        target.data_ptr(),
        sizes([count * queues for count in received]),
        None,
        kind,
    )
    return Call(library.ct_alltoallv, arguments, source, target, outputs)


def alltoall(outputs: list[Tensor], inputs: list[Tensor], ranks: int) -> Call:
    source = joined(_parts("the input", inputs, inputs[0], ranks, None))
    target = _target(_parts("the output", outputs, source, ranks, None))
    received, sent = ([part.numel() for part in side] for side in (outputs, inputs))
    return _exchange(target, received, source, sent, outputs)


def _split_counts(what: str, tensor: Tensor, rows: list[int], ranks: int) -> list[int]:
    length = tensor.size(0)
    if not rows and length % ranks:
        raise ValueError(f"coll-topo: {what} has {length} rows, which {ranks} ranks cannot share")
    rows = rows or [length // ranks] * ranks
    if len(rows) != ranks or min(rows) < 0 or sum(rows) != length:
        raise ValueError(
            f"coll-topo: split sizes {rows} do not share {what}'s {length} rows among {ranks} ranks"
        )
    return [count * tensor.shape[1:].numel() for count in rows]


def alltoall_single(
    output: Tensor, tensor: Tensor, output_rows: list[int], input_rows: list[int], ranks: int
) -> Call:
    even = not output_rows and not input_rows
    require("the output", [output], tensor, tensor.numel() if even else None)
    sent = _split_counts("the input", tensor, input_rows, ranks)
    target = writable(output)
    source = apart(readable(tensor), target)
    if not even:
        received = _split_counts("the output", output, output_rows, ranks)
        return _exchange(target, received, source, sent, [output])
    kind, queues = element(tensor.dtype)
    arguments = (source.data_ptr(), target.data_ptr(), sent[0] * queues, kind)
    return Call(library.ct_alltoall, arguments, source, target, [output])


def barrier(like: Tensor | None = None) -> Call:
    return Call(library.ct_barrier, (), like)


def send(tensor: Tensor, peer: int) -> Call:
    kind, queues = element(tensor.dtype)
    data = readable(tensor)
    arguments = (data.data_ptr(), data.numel() * queues, kind, peer)
    return Call(library.ct_send, arguments, data, None, [tensor])


def receive(tensor: Tensor, peer: int) -> Call:
    kind, queues = element(tensor.dtype)
    data = writable(tensor)
    arguments = (data.data_ptr(), data.numel() * queues, kind, peer)
    return Call(library.ct_recv, arguments, data, data, [tensor])


def batch(messages: list[Call]) -> Call:
    """Of sends and receives on CUDA tensors."""
    entries = [Message(*message.arguments, message.target is None) for message in messages]
    arguments = ((Message * len(entries))(*entries), len(entries))
    outputs = [output for message in messages for output in message.outputs]
    return Call(library.ct_batch, arguments, messages[0].source, None, outputs, parts=messages)
