"""Run Vowpal Wabbit's own driver with these arguments, and print the seconds that it took.

The time leaves out Python's start, which the `vw` program would not have.
"""

import sys
import time

import vowpalwabbit

if __name__ == "__main__":
    start = time.monotonic()
    vowpalwabbit.Workspace(arg_list=sys.argv[1:]).finish()
    print(time.monotonic() - start)
