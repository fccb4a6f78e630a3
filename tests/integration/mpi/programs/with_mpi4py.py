"""Python loads MPI late, and locally."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
data = array("d", [world.rank] * 1000)
world.Allreduce(MPI.IN_PLACE, data)
assert set(data) == {sum(range(world.size))}
assert world.bcast({"from": world.rank}, root=1) == {"from": 1}
sent = array("i", [world.rank] * world.size)
received = array("i", sent)
world.Alltoallv([sent, 1], [received, 1])
assert list(received) == list(range(world.size))
world.Barrier()
