"""Starts workers by each method. Each prints its id, its parent's and its calls."""

import ctypes
import multiprocessing
import os


def work(count: int) -> None:
    mark = ctypes.CDLL(None).roctxMarkA
    for _ in range(count):
        mark(b"work")
    print(os.getpid(), os.getppid(), count, flush=True)


def main() -> None:
    work(1)
    for count, method in enumerate(["fork", "spawn", "forkserver"] * 2, start=2):
        worker = multiprocessing.get_context(method).Process(target=work, args=(count,))  # type: ignore[attr-defined]
        worker.start()
        worker.join()
        assert worker.exitcode == 0


if __name__ == "__main__":
    main()
