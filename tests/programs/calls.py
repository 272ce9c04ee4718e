# "calls.py SECONDS [threads] [fork] [deep] [exec]". Truth: `work` calls only the functions NAME1, and each NAMEn
# calls only NAMEn+1, so a stack shows whether a frame is missing or has a wrong name.
# "deep" works under 300 more frames.
import os
import sys
import threading
import time
import zlib

NOISE = os.urandom(20000)


def loop2(x):
    return x * 31 % 1009  # line: loop2


def loop1():
    x = 1
    for _ in range(10000):
        x = loop2(x)  # line: loop1


def produce2():
    for i in range(10000):
        yield i * i


def produce1():
    return sum(produce2())


def sort2(x):
    return -x * 7 % 1001


def sort1():
    return sorted(range(3000), key=sort2)


class Größe:
    def pack1(self):
        return zlib.compress(NOISE)


# Each code object is freed at once, and the other one takes its address.
def left1():
    exec("def left2():\n for i in range(3000): pass\nleft2()", {})


def right1():
    exec("def right2():\n for i in range(3000): pass\nright2()", {})


def work(end):
    while time.monotonic() < end:
        loop1(), produce1(), sort1(), Größe().pack1()
        if "exec" in sys.argv:
            left1(), right1()


def descend(depth, end):
    return descend(depth - 1, end) if depth else work(end)


def main():
    end = time.monotonic() + float(sys.argv[1])
    print("working", file=sys.stderr, flush=True)
    if "fork" in sys.argv and os.fork():
        os.wait()
    elif "threads" in sys.argv:
        for _ in range(3):
            threading.Thread(target=work, args=(end,)).start()
    else:
        descend(300 if "deep" in sys.argv else 0, end)


main()
