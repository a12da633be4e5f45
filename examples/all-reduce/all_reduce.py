"""One rank of an all-reduce. It uses torch.distributed on gloo if torch is installed, and else plain sockets.

Rank 0 saves the step in the file `checkpoint`, and ends the run once the file `converged` exists. A rank
that loses a peer crashes, as a training script would.
"""

import json
import os
import socket
import time
from importlib.util import find_spec
from pathlib import Path

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
MASTER = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
CHECKPOINT, CONVERGED = Path("checkpoint"), Path("converged")


class Gloo:
    def __init__(self):
        import torch.distributed

        self.torch = torch
        torch.distributed.init_process_group("gloo")

    def all_reduce(self, numbers):
        tensor = self.torch.tensor(numbers)
        self.torch.distributed.all_reduce(tensor)
        return tensor.tolist()


class Sockets:
    """Each rank sends its numbers to rank 0, which sends back the sums."""

    def __init__(self):
        if RANK == 0:
            with socket.create_server(MASTER) as server:
                self.peers = [server.accept()[0].makefile("rw") for _ in range(SIZE - 1)]
        else:
            while (connection := socket.socket()).connect_ex(MASTER):
                connection.close()
                time.sleep(0.2)
            self.peers = [connection.makefile("rw")]

    def all_reduce(self, numbers):
        if RANK == 0:
            numbers = [sum(column) for column in zip(numbers, *self.receive(), strict=True)]
        for peer in self.peers:
            print(json.dumps(numbers), file=peer, flush=True)
        return numbers if RANK == 0 else self.receive()[0]

    def receive(self):
        return [json.loads(peer.readline()) for peer in self.peers]


def main():
    group = Gloo() if find_spec("torch") else Sockets()
    saved = int(CHECKPOINT.read_text()) if RANK == 0 and CHECKPOINT.exists() else 0
    (step,) = group.all_reduce([saved])
    backend = type(group).__name__.lower()
    with open("all-reduce.log", "a") as log:
        print(f"rank {RANK} of {SIZE} joins at step {step} by {backend}, pid {os.getpid()}", file=log)
    is_done = False
    while not is_done:
        step += 1
        total, is_done = group.all_reduce([step * (RANK + 1), int(RANK == 0 and CONVERGED.exists())])
        assert total == step * SIZE * (SIZE + 1) // 2
        if RANK == 0:
            Path("checkpoint.new").write_text(str(step))
            os.replace("checkpoint.new", CHECKPOINT)
        time.sleep(0.2)
    print(f"rank {RANK} is done after {step} steps, with the sum {total}")


main()
