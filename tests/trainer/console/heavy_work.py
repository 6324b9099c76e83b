"""Functions for jobs in another process. This module imports little, so that such a process starts quickly."""

import os
import time


def work_for_ever(*arguments):
    for seconds in arguments[-1]([0, 3600], "Waiting", 2):
        time.sleep(seconds)


def crash(_progress):
    os._exit(1)


def chatter(progress):
    print("not a pickle", flush=True)
    return os.getpid()
