import os

import pytest

from edge_runtime.errors import BeltsightError
from tests.trainer.console.heavy_work import chatter, crash, work_for_ever
from trainer.console.apart import run_apart
from trainer.console.jobs import CancelledError, Job


def test_work_runs_in_another_process_whatever_it_prints():
    assert run_apart(Job("train", ""), chatter) not in (None, os.getpid())


def test_a_process_that_dies_ends_its_job():
    with pytest.raises(BeltsightError, match="ended without a result"):
        run_apart(Job("train", ""), crash)


def test_a_job_can_be_cancelled_before_its_process_is_up():
    job = Job("train", "")
    job.cancel()
    with pytest.raises(CancelledError):
        run_apart(job, work_for_ever)
