"""A short run of each campaign. They fork, so each has an interpreter with no framework."""

import subprocess
import sys

import pytest

from tests.processes import environment

# Arrow's own allocator reserves more addresses than the cap on memory allows.
VARIABLES = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OMP_NUM_THREADS": "1"}


@pytest.mark.slow
@pytest.mark.parametrize("campaign", ["fuzzing 150", "bombs", "interrupting 3"])
def test_a_campaign_finds_no_fault(campaign, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", *f"tests.stress.{campaign}".split()],
        cwd=tmp_path,
        env=environment(**VARIABLES),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
