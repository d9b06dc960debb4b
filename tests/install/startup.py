"""Makes the current folder the root, and prints each program's best time from spawn to exit."""

import os
import sys
import time

QUIET = [(os.POSIX_SPAWN_DUP2, os.open(os.devnull, os.O_WRONLY), 1)]


def seconds(program: str) -> float:
    start = time.perf_counter()
    child = os.posix_spawn(program, [program], {}, file_actions=QUIET)
    _, status = os.waitpid(child, 0)
    if status != 0:
        sys.exit(f"{program} failed")
    return time.perf_counter() - start


os.chroot(".")
for name in sys.argv[1:]:
    print(f"{name}: {min(seconds(name) for _ in range(500)) * 1e3:.2f} ms")
