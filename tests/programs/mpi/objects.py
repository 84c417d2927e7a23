"""Rank 1 sends rank 0 a Python object, and then both add up a buffer."""

import array
import importlib

MPI = importlib.import_module("mpi4py.MPI")

world = MPI.COMM_WORLD
if world.rank == 1:
    world.send("hello", dest=0, tag=5)
else:
    print(world.recv())
numbers = array.array("i", [1, 2, 3])
world.Allreduce(MPI.IN_PLACE, numbers)
assert list(numbers) == [2, 4, 6]
