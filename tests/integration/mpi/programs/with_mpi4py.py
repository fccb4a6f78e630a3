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

everyone = array("i", [-1] * MPI.COMM_WORLD.size)
own = array("i", [MPI.COMM_WORLD.rank])
MPI.COMM_WORLD.Iallgatherv(own, [everyone, [1] * len(everyone)]).Wait()
assert list(everyone) == list(range(len(everyone)))
request = MPI.COMM_WORLD.Allreduce_init(MPI.IN_PLACE, own, MPI.MAX)
request.Start()
request.Wait()
request.Free()
assert own[0] == len(everyone) - 1
