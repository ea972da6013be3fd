"""What is refused or warned of before sampling."""

import numpy as np
import pytest

import dcvar as dv
from dcvar.margins import Margin, check_margins, resolve_margins


def test_only_shifted_margins_consult_the_direction_and_the_barrier():
    assert resolve_margins(["student_t", "gamma"], [None, -1], 8) == (
        Margin("student_t"),
        Margin("gamma", -1, 8),
    )


def test_t_is_an_alias_of_student_t():
    assert resolve_margins("t") == resolve_margins("student_t")


def test_a_pair_of_equal_names_is_the_single_name():
    assert resolve_margins(["gamma", "gamma"], np.array([1.0, 1.0])) == resolve_margins("gamma", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gama",), "Did you mean 'gamma'"),
        (("Skew-Normal",), "Did you mean 'skew_normal'"),
        (("Gaussian",), "Did you mean 'normal'"),
        ((None,), "unknown margin None"),
        ((["normal"] * 3,), "one value or a pair"),
        (({"y1": "normal", "y2": "gamma"},), "one value or a pair"),
        ((["normal", ["gamma", "normal"]],), "unknown margin"),
        ((["normal", "exponential"],), "needs `skew_direction`"),
        (("gamma", [1, 0]), "needs `skew_direction`"),
        (("gamma", "right"), "needs `skew_direction`"),
        (("gamma", [1, 1, 1]), "one value or a pair"),
        (("gamma", [1, 1], -8), "`tv_sigma_k` must be a positive number"),
    ],
)
def test_bad_arguments_are_refused_with_the_remedy(arguments, message):
    with pytest.raises(dv.DataError, match=message):
        resolve_margins(*arguments)


def simulate_skewed_table():
    return dv.simulate_dcvar(150, 0.4, margins="exponential", skew_direction=[1, -1], seed=1).data


def screen_margins(table, *arguments):
    y = table[["y1", "y2"]].to_numpy()
    design = np.c_[np.ones(len(y) - 1), y[:-1]]
    residuals = y[1:] - design @ np.linalg.lstsq(design, y[1:])[0]
    check_margins(resolve_margins(*arguments), ["y1", "y2"], y, residuals)


def test_only_a_direction_against_clear_skew_is_warned_of():
    with pytest.warns(dv.DataWarning, match="'y2' have their long tail on the left.*Set it to -1") as raised:
        screen_margins(simulate_skewed_table(), "gamma", [1, 1])
    assert len(raised) == 1


@pytest.mark.filterwarnings("error")
def test_ties_at_a_gamma_margins_bound_are_refused_but_other_margins_take_them():
    table = simulate_skewed_table()
    table["y1"] = table["y1"].clip(lower=table["y1"].quantile(0.04))
    with pytest.raises(dv.DataError, match=r"values of 'y1' tie at its floor.*improper"):
        dv.dcvar_constant(
            table,
            ["y1", "y2"],
            margins="gamma",
            skew_direction=[1, -1],
            tv_sigma=False,
            measurement="continuous",
        )
    screen_margins(table, "exponential", [1, -1])
    screen_margins(table, "gamma", [1, -1], 8)


def test_a_t_margin_is_refused_once_two_thirds_of_the_values_tie():
    table = simulate_skewed_table()
    table.loc[1:99, "y2"] = 0
    screen_margins(table, "student_t")
    table.loc[100, "y2"] = 0
    with pytest.raises(dv.DataError, match="100 of the 149 values of 'y2' are equal"):
        screen_margins(table, "student_t")


def test_a_t_margin_is_refused_when_values_mostly_repeat_the_previous_value():
    table = simulate_skewed_table()
    table["y1"] = np.repeat(table["y1"][:30], 5).to_numpy()
    with pytest.raises(dv.DataError, match="repeat the one before"):
        screen_margins(table, "student_t")
