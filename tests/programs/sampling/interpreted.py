"""Keeps the interpreter busy in calls, sorting and a thread, and then waits."""

import threading
import time


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def work() -> None:
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        sorted(range(15), key=fibonacci)


work()
thread = threading.Thread(target=work)
thread.start()
thread.join()
time.sleep(0.3)
