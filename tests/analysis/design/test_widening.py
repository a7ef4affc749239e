"""What `simulate` writes for a matrix of outcomes, the same spec reads."""

import numpy as np
import pandas as pd
import pytest

import bcm
from bcm.errors import InputError
from support import problem

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

REST = "Y[person, item] ~ dnorm(a[person] + b * age + d[item], 0.0001); a[person] ~ dnorm(0, 1); d[item] ~ dnorm(0, 1)"
REST += "; b ~ dnorm(0, 1)"
WIDE = "Y <- cbind(sums, maps); " + REST
DATA = pd.DataFrame({"person": [*"cabc"], "age": [30, 10, 20, 31], "sums": [1, 2, np.nan, 4], "maps": [1.0, 2, 3, 4]})
TRUE = {"a": 0, "b": 1, "d": [100, 200]}


def test_bound_columns_come_back_with_their_gaps_and_repeated_people():
    found = bcm.simulate(WIDE, DATA, true=TRUE)
    expected = DATA.assign(sums=[130, 110, np.nan, 131], maps=[230.0, 210, 220, 231])
    pd.testing.assert_frame_equal(pd.DataFrame(found), expected, check_dtype=False, atol=0.01)
    assert "7 rows" in problem(WIDE, found).roles()


def test_more_people_are_more_rows_and_more_items_are_refused():
    found = bcm.simulate(WIDE, DATA[:2], true=TRUE, levels={"person": 6})
    np.testing.assert_allclose(found["maps"] - found["sums"], [100] * 6, atol=0.01)
    with pytest.raises(InputError, match="are the columns sums and maps"):
        bcm.simulate(WIDE, DATA, true=TRUE | {"d": 0}, levels={"item": 3})


def test_any_other_matrix_is_read_back_from_its_cells():
    found = bcm.simulate(REST, {"Y": np.ones((3, 2)), "age": [10, 20, 30]}, true=TRUE)
    np.testing.assert_allclose(found["Y"], [110, 210, 120, 220, 130, 230], atol=0.01)
    assert "a[3], d[2]" in problem(REST, found).roles()
