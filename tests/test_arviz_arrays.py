import subprocess
import sys

import numpy as np
from arviz_stats.base import array_stats

SCRIPT = """
import sys, numpy as np
from bcm.arviz_arrays import array_stats, owning_the_process
owning_the_process()
draws = np.random.default_rng(0).normal(size=1000)
print(array_stats().psislw(draws)[1], "scipy.signal" in sys.modules, array_stats().kde(draws)[1].max())
"""


def test_the_command_lines_lighter_import_gives_arvizs_own_results():
    draws = np.random.default_rng(0).normal(size=1000)
    k, is_imported, peak = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    assert is_imported == "False"
    np.testing.assert_allclose([float(k), float(peak)], [array_stats.psislw(draws)[1], array_stats.kde(draws)[1].max()])
