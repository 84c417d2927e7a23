"""Threads, pipes, signals and child processes, with output that no schedule changes."""

import hashlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


def digest(seed: int) -> str:
    data = bytes([seed]) * 4096
    for _ in range(500):
        data = hashlib.sha256(data).digest() * 128
    child = subprocess.run(["cksum"], input=data, capture_output=True, check=True)
    return (child.stdout + child.stderr).decode().strip()


with ThreadPoolExecutor(4) as pool:
    print(*pool.map(digest, range(6)), sep="\n")

signal.signal(signal.SIGUSR1, lambda number, _: print("caught", number))
signal.raise_signal(signal.SIGUSR1)
print("killed", subprocess.run(["sh", "-c", "kill -TERM $$"], check=False).returncode)
print("shell", os.system("exit 3"))
print("blocked", signal.pthread_sigmask(signal.SIG_BLOCK, []))
print("descriptor", os.open(os.devnull, os.O_RDONLY))
print("a complaint", file=sys.stderr)
sys.exit(7)
