# "stalls.py SECONDS": as tests/bench/stalls.c, under 20 frames.
import sys
from time import monotonic


def caller_0(seconds):
    last, lost = monotonic(), 0.0
    end = last + seconds
    while last < end:
        now = monotonic()
        if now - last > 2e-6:
            lost += now - last
        last = now
    return 100 * lost / seconds


for depth in range(1, 21):
    exec(f"def caller_{depth}(seconds): return caller_{depth - 1}(seconds)")
caller_20(0.5)
print(f"lost {caller_20(float(sys.argv[1])):.4f}")
