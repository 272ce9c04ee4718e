# "stalls.py SECONDS": as tests/bench/stalls.c, under 20 frames.
import sys
from time import monotonic


def lost_percent(depth, seconds):
    if depth:
        return lost_percent(depth - 1, seconds)
    last, lost = monotonic(), 0.0
    end = last + seconds
    while last < end:
        now = monotonic()
        if now - last > 2e-6:
            lost += now - last
        last = now
    return 100 * lost / seconds


lost_percent(20, 0.5)
print(f"lost {lost_percent(20, float(sys.argv[1])):.4f}")
