"""Each collective against what every rank can work out for itself."""

import functools
import itertools
import os
import time
import weakref
from datetime import timedelta

import colltopo
import pytest
import torch
import torch.distributed as dist
from ranks import RELEASE, on_ranks, run_ranks
from torch.distributed import ReduceOp
from torch.distributed import _functional_collectives as functional
from torch.distributed.device_mesh import init_device_mesh

INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]


def values(seed, dtype=torch.float32, shape=(6, 5)):
    numbers = torch.randint(0, 4, shape, generator=torch.Generator().manual_seed(seed))
    return (numbers * (1 + 2j) if dtype.is_complex else numbers).to(dtype)


def strided(tensor):
    """The same values, with gaps between them."""
    return tensor.new_empty(*tensor.shape, 2)[..., 0].copy_(tensor)


def same(found, wanted):
    pairs = zip(found, wanted, strict=True) if isinstance(found, list) else [(found, wanted)]
    for one, other in pairs:
        assert (one.dtype, one.tolist()) == (other.dtype, other.tolist())


def styles(dtypes):
    for dtype, layout, async_op in itertools.product(dtypes, (torch.clone, strided), (False, True)):

        def call(function, *arguments, async_op=async_op, **keywords):
            work = function(*arguments, async_op=async_op, **keywords)
            if async_op:
                assert work.wait() and work.is_completed()

        yield dtype, layout, call


@on_ranks()
def test_reductions(rank, size):
    table = [
        (ReduceOp.SUM, torch.add, [*INTEGERS, *FLOATS, *COMPLEX, torch.bool]),
        (ReduceOp.PRODUCT, torch.mul, [*INTEGERS, *FLOATS, torch.bool]),
        (ReduceOp.MIN, torch.minimum, [*INTEGERS, *FLOATS, torch.bool]),
        (ReduceOp.MAX, torch.maximum, [*INTEGERS, *FLOATS, torch.bool]),
        (ReduceOp.BAND, torch.bitwise_and, [*INTEGERS, torch.bool]),
        (ReduceOp.BOR, torch.bitwise_or, [*INTEGERS, torch.bool]),
        (ReduceOp.BXOR, torch.bitwise_xor, [*INTEGERS, torch.bool]),
    ]
    for op, combine, dtypes in table:
        for dtype, layout, call in styles(dtypes):
            mine = values(rank, dtype)
            wanted = functools.reduce(combine, (values(peer, dtype) for peer in range(size)))
            call(dist.all_reduce, tensor := layout(mine), op)
            same(tensor, wanted)
            call(dist.reduce, tensor := layout(mine), 1, op)
            same(tensor, wanted if rank == 1 else mine)
            call(dist.reduce_scatter_tensor, part := layout(mine[:2]), layout(mine), op)
            same(part, wanted.chunk(size)[rank])


@on_ranks()
def test_average_and_scaled_sum(rank, size):
    for dtype, layout, call in styles(FLOATS):
        call(dist.all_reduce, tensor := layout(values(rank, dtype) * size), ReduceOp.AVG)
        same(tensor, sum(values(peer, dtype) for peer in range(size)))
        scaled = dist._make_nccl_premul_sum(rank / 2)
        call(dist.all_reduce, tensor := layout(values(rank, dtype)), scaled)
        same(tensor, sum(values(peer, dtype) * peer / 2 for peer in range(size)))


@on_ranks()
def test_movement(rank, size):
    dtypes = [torch.uint8, torch.int64, torch.bfloat16, torch.complex64, torch.bool]
    for dtype, layout, call in styles([*dtypes, torch.float8_e5m2]):
        everyone = [values(peer, dtype) for peer in range(size)]
        mine = layout(everyone[rank])
        blanks = [layout(values(99, dtype)) for _ in range(size)]
        call(dist.broadcast, tensor := layout(mine), 2)
        same(tensor, everyone[2])
        call(dist.all_gather, parts := list(map(layout, blanks)), mine)
        same(parts, everyone)
        call(dist.all_gather_into_tensor, whole := layout(torch.cat(blanks)), mine)
        same(whole, torch.cat(everyone))
        call(dist.gather, mine, blanks if rank == 1 else None, 1)
        call(dist.scatter, tensor, blanks[::-1] if rank == 1 else None, 1)
        same(tensor, everyone[-1 - rank])
        column = [each.chunk(size)[rank] for each in everyone]
        call(dist.all_to_all_single, tensor, mine)
        same(tensor, torch.cat(column))
        call(dist.all_to_all, list(tensor.zero_().chunk(size)), list(mine.chunk(size)))
        same(tensor, torch.cat(column))


@on_ranks()
def test_uneven_parts(rank, size):
    rows = [4, 0, 2]
    everyone = [values(peer) for peer in range(size)]
    parts = [torch.empty(count, 5) for count in rows]
    dist.all_gather(parts, everyone[rank][: rows[rank]])
    same(parts, [each[:count] for each, count in zip(everyone, rows, strict=True)])
    dist.reduce_scatter(parts[rank], list(everyone[rank].split(rows)))
    same(parts[rank], sum(everyone).split(rows)[rank])
    output = torch.empty(rows[rank] * size, 5)
    dist.all_to_all_single(output, everyone[rank], [rows[rank]] * size, rows)
    same(output, torch.cat([each.split(rows)[rank] for each in everyone]))


@on_ranks()
def test_shared_memory_between_input_and_output(rank, size):
    for slot in rank, 0:
        whole = torch.zeros(size, 1000)
        whole[slot] = rank
        dist.all_gather_into_tensor(whole.view(-1), whole[slot])
        same(whole[:, -1], torch.arange(float(size)))
        dist.reduce_scatter_tensor(whole[slot], whole.view(-1))
        same(whole[slot], torch.full((1000,), float(rank * size)))
    whole = torch.full((size,), rank)
    dist.all_to_all_single(whole, whole)
    same(whole, torch.arange(size))


@on_ranks()
def test_unusual_tensors(rank, size):
    dist.all_reduce(torch.empty(0))
    dist.all_reduce(scalar := torch.tensor(2))
    assert scalar == 2 * size
    with torch.inference_mode():
        frozen = strided(torch.ones(4))
    for tensor in frozen, strided(torch.ones(4)).requires_grad_():
        dist.all_reduce(tensor, async_op=True).wait()
        assert tensor.tolist() == [size] * 4
    images = values(rank, shape=(2, 3, 4, 5))
    images = images.contiguous(memory_format=torch.channels_last) if rank else images
    dist.all_reduce(images)
    same(images, sum(values(peer, shape=(2, 3, 4, 5)) for peer in range(size)))
    dist.all_reduce(sparse := torch.eye(size)[rank].to_sparse())
    same(sparse.to_dense(), torch.ones(size))
    dist.all_gather_object(objects := [None] * size, "x" * rank)
    assert objects == ["x" * peer for peer in range(size)]


@on_ranks()
def test_coalesced_and_functional(rank, size):
    tensors = [torch.ones(3), torch.ones(70000)]
    with dist._coalescing_manager():
        for tensor in tensors:
            dist.all_reduce(tensor)
    assert [tensor[-1] for tensor in tensors] == [size, size]
    world = dist.group.WORLD
    gathered = functional.all_gather_into_tensor_coalesced(tensors, world)
    parts = functional.reduce_scatter_tensor_coalesced(gathered, "sum", [0, 0], world)
    same([part + 0 for part in parts], [tensor * size for tensor in tensors])
    dist.barrier()
    if RELEASE >= (2, 14):  # earlier ones keep it to Gloo
        dist.monitored_barrier()


@on_ranks()
def test_futures(rank, size):
    def again(future):  # as PowerSGD's hook does
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0] + 1

    assert dist.all_reduce(torch.ones(1), async_op=True).get_future().then(again).wait() == 10
    works = [dist.all_reduce(torch.full((5000,), n), async_op=True) for n in range(20)]
    assert [work.get_future().wait()[0][0] for work in works[::-1]] == list(range(57, -1, -3))
    dist.all_reduce(dropped := strided(torch.ones(2)), async_op=True)
    dist.barrier(async_op=True).wait()
    assert dropped.tolist() == [size, size]


@on_ranks(2)
def test_finished_work_lets_go_of_its_tensors(rank, size):
    tensor = torch.ones(1)
    dist.all_reduce(tensor, async_op=True).get_future().wait()
    dist.barrier(async_op=True).wait()
    held = weakref.ref(tensor.untyped_storage())
    del tensor
    assert held() is None


@on_ranks(2)
def test_async_calls_return_before_the_peer_arrives(rank, size):
    token = torch.zeros(1)
    if rank == 1:
        dist.recv(token, 0)
    work = dist.barrier(async_op=True)
    if rank == 0:
        assert not work.is_completed()
        with pytest.raises(dist.DistBackendError, match="still running"):
            work.wait(timedelta(milliseconds=20))
        dist.send(token, 1)
    work.wait()


@on_ranks()
def test_messages(rank, size):
    left, right = (rank - 1) % size, (rank + 1) % size
    sent = [values(rank * 10 + n, shape=(300, 1 + 200 * n)) for n in range(4)]
    wanted = [values(left * 10 + n, shape=(300, 1 + 200 * n)) for n in range(4)]
    works = [dist.isend(strided(tensor), right, tag=n % 3) for n, tensor in enumerate(sent)]
    for n in 2, 0, 3, 1:
        assert dist.recv(tensor := strided(torch.empty_like(sent[n])), left, tag=n % 3) == left
        same(tensor, wanted[n])
    steps = [dist.P2POp(dist.irecv, tensor, right), dist.P2POp(dist.isend, sent[1], left)]
    for work in works + dist.batch_isend_irecv(steps):
        work.wait()
    same(tensor, values(right * 10 + 1, shape=tensor.shape))


@on_ranks(4)
def test_groups_and_meshes(rank, size):
    def members(group):
        dist.all_reduce(mask := torch.tensor(1 << rank), group=group)
        return [peer for peer in range(size) if mask >> peer & 1]

    for ranks in [1, 3], [0, 2, 3], [2]:
        group = dist.new_group(ranks)
        assert rank not in ranks or members(group) == ranks
    if RELEASE >= (2, 15):  # earlier ones split only a group that is bound to a GPU
        assert members(dist.split_group(split_ranks=[[0, 3], [1, 2]])) == sorted([rank, 3 - rank])
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    assert members(mesh.get_group("tp")) == sorted([rank, rank ^ 1])
    assert members(mesh.get_group("dp")) == sorted([rank, rank ^ 2])


def test_the_mesh_of_the_launch(monkeypatch):
    def axes(rank, size):
        mesh = colltopo.device_mesh()
        names = mesh.mesh_dim_names
        return [(name, dist.get_process_group_ranks(mesh.get_group(name))) for name in names]

    monkeypatch.delenv("COLL_TOPO_SHAPE", raising=False)
    assert run_ranks(axes, 2)[1] == [("dp", [0, 1])]
    monkeypatch.setenv("COLL_TOPO_SHAPE", "tp=2,dp=1,pp=3")
    assert run_ranks(axes, 6)[3] == [("pp", [1, 3, 5]), ("dp", [3]), ("tp", [2, 3])]


@on_ranks(1)
def test_a_shape_that_does_not_fit(rank, size):
    for shape, text in {
        "tp=2,dp=2": "has 4 ranks, but the job has 1",
        "dp=1,dp=1": "not a",
    }.items():
        os.environ["COLL_TOPO_SHAPE"] = shape
        with pytest.raises(ValueError, match=text):
            colltopo.device_mesh()


@on_ranks(2)
def test_a_groups_own_methods(rank, size):
    dist.group.WORLD.allreduce([total := torch.ones(1)]).wait()
    dist.group.WORLD.broadcast(copy := torch.tensor(rank), 1).wait()
    dist.group.WORLD.barrier().wait()
    assert (total, copy) == (2, 1)


@on_ranks(2)
def test_a_work_that_only_cpp_holds(rank, size):
    first = torch.ops._c10d_functional.all_reduce(torch.ones(1), "sum", dist.group.WORLD.group_name)
    dist.barrier()
    dist.barrier()
    assert torch.ops._c10d_functional.wait_tensor(first) == size


@on_ranks(2)
def test_bad_arguments_leave_the_group_usable(rank, size):
    two = torch.ones(2)
    for text, call in {
        "has 3 elements, but must have 4": lambda: dist.all_gather_into_tensor(torch.ones(3), two),
        "must be torch.float32": lambda: dist.all_gather_into_tensor(torch.ones(4).int(), two),
        "cannot reduce torch.float32 with ReduceOp.BOR": lambda: dist.all_reduce(two, ReduceOp.BOR),
        r"split sizes \[2, 1\]": lambda: dist.all_to_all_single(two, two, [1, 1], [2, 1]),
        "must name its source": lambda: dist.recv(two),
    }.items():
        with pytest.raises((ValueError, NotImplementedError), match=text):
            call()
    dist.all_reduce(two)
    assert two.tolist() == [2, 2]


@on_ranks(2)
def test_a_barrier_ends_after_earlier_collectives(rank, size):
    time.sleep(0.1 * rank)  # so that rank 0's callback runs on the queue, and holds it up
    dist.all_reduce(torch.ones(1), async_op=True).get_future().then(lambda _: time.sleep(0.3))
    parts = [torch.tensor(-1) for _ in range(size)]
    work = dist.all_gather(parts, torch.tensor(rank), async_op=True)
    dist.barrier()
    assert parts == [0, 1]
    work.wait()
