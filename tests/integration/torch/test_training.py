"""Training gives the losses that it gives on Gloo."""

import pytest
import torch
import torch.distributed as dist
from ranks import RELEASE, run_ranks
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.nn.parallel import DistributedDataParallel

if RELEASE >= (2, 6):
    from torch.distributed.fsdp import fully_shard
else:
    from torch.distributed._composable.fsdp import fully_shard


def ddp(model):
    return DistributedDataParallel(model, bucket_cap_mb=0.001, find_unused_parameters=True)


def lend_fsdp_the_cpus_streams():
    """PyTorch 2.5 names CUDA's, whatever the device. Its copies on the CPU also count as changes
    of the weights, which hooks on saved tensors keep autograd from checking."""
    torch.autograd.graph.saved_tensors_hooks(lambda saved: saved, lambda saved: saved).__enter__()
    torch.cuda.is_available = lambda: True
    torch.cuda.current_stream, torch.cuda.stream = torch.cpu.current_stream, torch.cpu.stream
    torch.cuda.Stream, torch.cuda.Event = torch.cpu.Stream, torch.cpu.Event
    torch.cpu.Stream.record_event = lambda stream: torch.cpu.Event()
    torch.cpu.Stream.wait_event = lambda stream, event: None
    torch.cuda.is_current_stream_capturing = lambda: False


def teach_gloo_to_average():
    """In PyTorch 2.5 it refuses ReduceOp.AVG, or takes it for a sum."""

    def averaging(collective):
        def call(*tensors, group, op, **named):
            assert op == dist.ReduceOp.AVG
            collective(*tensors, group=group, **named)
            (tensors[0] if tensors else named["output"]).div_(group.size())

        return call

    dist.all_reduce = averaging(dist.all_reduce)
    dist.reduce_scatter_tensor = averaging(dist.reduce_scatter_tensor)


def fsdp(model, shape=(4,)):
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=("replicate", "shard")[-len(shape) :])
    if RELEASE < (2, 6):
        lend_fsdp_the_cpus_streams()
        if dist.get_backend() == "gloo":
            teach_gloo_to_average()
    for part in model[0], model[3], model:
        fully_shard(part, mesh=mesh)
    return model


def hybrid_fsdp(model):
    return fsdp(model, (2, 2))


def fsdp_with_own_divisor(model):
    for part in fsdp(model)[0], model[3], model:
        part.set_gradient_divide_factor(8)
        part.set_force_sum_reduction_for_comms(dist.get_backend() == "gloo")  # no PREMUL_SUM there
    return model


WRAPS = [ddp, fsdp, hybrid_fsdp] + [fsdp_with_own_divisor] * (RELEASE >= (2, 9))


@pytest.mark.parametrize("wrap", WRAPS)
def test_same_losses_as_gloo(wrap):
    def train(rank, size):
        torch.manual_seed(0)
        layers = nn.Linear(9, 33), nn.BatchNorm1d(33), nn.Tanh(), nn.Linear(33, 1)
        model = wrap(nn.Sequential(*layers))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
        torch.manual_seed(1 + rank)
        losses = []
        for _ in range(12):
            inputs = torch.randn(32, 9)
            loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        return losses

    ours, gloo = (torch.tensor(run_ranks(train, 4, backend)) for backend in ("colltopo", "gloo"))
    torch.testing.assert_close(ours, gloo, rtol=1e-4, atol=1e-6)
    assert ours[:, -1].mean() < ours[:, 0].mean() / 2
