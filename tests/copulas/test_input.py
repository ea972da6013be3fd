"""Table formats, invalid arguments, and plots."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from dcvar import copulas as cp
from dcvar.errors import DataError, DataWarning

FRANK = cp.family("frank")(theta=4)
TABLE = pd.DataFrame(FRANK.sample(80, seed=1), columns=["x", "y"])
INCOMPLETE = TABLE.reindex(range(-2, 82))


def to_polars(table):
    return pytest.importorskip("polars").from_pandas(table)


@pytest.mark.parametrize(
    "convert",
    [
        lambda: TABLE.to_numpy(),
        lambda: TABLE.to_numpy().tolist(),
        lambda: (TABLE.x, TABLE.y),
        lambda: [TABLE.x.tolist(), TABLE.y.to_numpy()],
        lambda: TABLE.to_dict("list"),
        lambda: TABLE.set_axis([0] * 80),
        lambda: TABLE.iloc[::-1] * [1e-8, 1e8] + [0, 1e3],
        lambda: np.ma.array(INCOMPLETE.fillna(9).to_numpy(), mask=INCOMPLETE.isna()),
        lambda: INCOMPLETE.astype("Float64"),
        lambda: INCOMPLETE.astype("float64[pyarrow]"),
        lambda: INCOMPLETE.astype("category"),
        lambda: INCOMPLETE.astype(object).where(INCOMPLETE.notna(), None),
        lambda: INCOMPLETE.map(repr).replace("nan", " "),
        lambda: to_polars(INCOMPLETE),
        lambda: (to_polars(INCOMPLETE)["x"], to_polars(INCOMPLETE)["y"]),
        lambda: pytest.importorskip("pyarrow").Table.from_pandas(INCOMPLETE),
        lambda: TABLE.assign(date=pd.date_range("2020", periods=80)),
        lambda: pd.read_csv(io.StringIO(TABLE.to_csv())),
    ],
)
def test_any_form_of_a_table_gives_the_same_fit(convert):
    assert cp.fit(convert(), "frank").params == pytest.approx(cp.fit(TABLE, "frank").params, rel=1e-9)


def test_incomplete_rows_are_counted_and_labels_kept():
    result = cp.fit(INCOMPLETE.assign(note="text"), "frank", vars=["y", "x"])
    assert (result.n, result.n_dropped) == (80, 4)
    pd.testing.assert_frame_equal(cp.pseudo_observations(INCOMPLETE), TABLE.rank() / 81)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cp.family("franck"), "Did you mean 'frank'"),
        (lambda: cp.family("frank", rotation=45), "unknown rotation"),
        (lambda: cp.family("frank", kappa=(2, 1)), "kappa belongs"),
        (lambda: cp.family("frank", mirror=True), "give `fold` too"),
        (lambda: cp.family("frank", fixed={"theta": 1}), "`fixed` takes"),
        (lambda: cp.family("normal_mode"), "needs a mode number"),
        (lambda: cp.family("normal_mode", kappa=(1.5, 1)), "whole number"),
        (lambda: cp.family("normal_mode", kappa=(10**9, 1)), "from 1 to 100"),
        (lambda: cp.family("extended_normal_mode", kappa=(2, 1), p=(1.5, 1)), "not real"),
        (lambda: cp.family("extended_normal_mode", kappa=(2, 1), p=(2, 2))(theta=4.01), r"\[-4, 4\]"),
        (
            lambda: cp.family("gaussian")(rho=[0.5, 1]),
            r"rho of the gaussian copula must be in \(-1, 1\), but is 1",
        ),
        (lambda: cp.family("gumbel")(theta=np.nan), "but is nan"),
        (lambda: cp.family("gumbel")(theta="high"), "must be a number"),
        (lambda: cp.family("t")(rho=0.5), "needs a value for nu"),
        (lambda: cp.family("frank")(thta=1), "Did you mean 'theta'"),
        (lambda: cp.family("t")(rho=[0, 0.1], nu=[3, 4, 5]), "do not broadcast"),
        (lambda: cp.family("comonotone")().pdf(0.5, 0.5), "no density"),
        (lambda: cp.family("normal_mode", kappa=(1, 1, 1))(theta=1).kendall_tau(), "two variables"),
        (lambda: FRANK.logpdf([0.5, 0.5], [0.2, 1.2]), r"v must be in \[0, 1\], but is 1.2"),
        (lambda: FRANK.cdf(np.nan, 0.5), "u must be in"),
        (lambda: FRANK.cdf(TABLE), "its own argument"),
        (lambda: FRANK.sample(10**12), "n must be"),
        (lambda: FRANK.properties(), "normal mode"),
        (lambda: cp.fit(TABLE, "comonotone"), "cannot be fitted"),
        (lambda: cp.fit(TABLE, FRANK), "its `family`"),
        (lambda: cp.fit(TABLE, "frank", vars=["x", "Y"]), "Did you mean 'y'"),
        (lambda: cp.fit(TABLE.assign(z=1), "frank"), "name them in `vars`"),
        (lambda: cp.fit(TABLE.set_axis(["x", "x"], axis=1), "frank"), "columns are named 'x'"),
        (lambda: cp.fit(TABLE.assign(y=3), "frank"), "'y' is constant"),
        (lambda: cp.fit(TABLE.assign(y=-(TABLE.x**3)), "frank"), "same or opposite ranks"),
        (
            lambda: cp.fit(TABLE.assign(y=-(TABLE.x**3)).round(2).assign(y=lambda t: t.x), "frank"),
            "same or opposite",
        ),
        (lambda: cp.fit(INCOMPLETE.head(9), "frank"), "too few rows: 7 of 9"),
        (lambda: cp.fit(TABLE.head(0), "frank"), "table is empty"),
        (lambda: cp.fit(INCOMPLETE.fillna(np.inf), "frank"), "'x' is infinite"),
        (lambda: cp.fit(TABLE.assign(y="1,5"), "frank"), "'y' holds text.*decimal"),
        (
            lambda: cp.fit(TABLE.assign(y=pd.date_range("2020", periods=80)), "frank"),
            "where numbers are needed",
        ),
        (lambda: cp.fit((TABLE.x, TABLE.y[::-1]), "frank"), "different indexes"),
        (lambda: cp.fit((np.arange(20), np.arange(30)), "frank"), "different lengths"),
        (lambda: cp.fit(TABLE.x, "frank"), "2 columns are needed"),
        (lambda: cp.fit(np.broadcast_to(0, (10**9, 2)), "frank"), "limit of 10,000,000"),
        (lambda: cp.fit(TABLE, "frank", ties="avg"), "rule for ties"),
        (lambda: cp.fit(TABLE, "frank", block_length=0), "block_length"),
        (lambda: cp.fit([np.broadcast_to(0, 10**10)] * 2, "frank"), "limit of 10,000,000"),
        (lambda: cp.fit("returns.csv", "frank"), "not a file name"),
        (lambda: cp.fit(pd.concat([TABLE, TABLE.sum().to_frame().T]), "frank"), "totals"),
        (lambda: cp.fit(TABLE, "frank", seed=-1), "seed must be"),
        (lambda: FRANK.sample(5, seed="one"), "seed must be"),
        (lambda: cp.fit(TABLE, "frank", uniform="yes"), "True or False"),
        (lambda: cp.fit(TABLE * 2, "frank", uniform=True), "strictly between 0 and 1.*'x'"),
        (lambda: cp.compare(TABLE, []), "at least one family"),
        (lambda: cp.compare(TABLE, by="waic"), "Did you mean 'aic'"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_cause(call, message):
    with pytest.raises(DataError, match=message):
        call()


def test_heavy_ties_get_a_warning():
    with pytest.warns(DataWarning, match="'y' has heavy ties"):
        cp.fit(TABLE.assign(y=TABLE.y.mul(5).round()), "frank")


@pytest.mark.parametrize("row_count", [1, 3])
@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pd.DataFrame.to_numpy])
@pytest.mark.parametrize("code", [-99, -9, 999.9])
def test_a_missing_value_code_raises_an_error_that_names_na_values(code, convert, row_count):
    coded = TABLE.assign(y=TABLE.y.mask(TABLE.index < row_count, code))
    with pytest.raises(DataError, match=rf"na_values=\[{code}\]"):
        cp.fit(convert(coded), "frank")


def test_na_values_are_read_as_missing_by_every_function():
    coded = INCOMPLETE.fillna(-99)
    expected = cp.fit(TABLE, "frank").loglik
    assert cp.fit(coded, "frank", na_values=-99).loglik == expected
    assert cp.compare(coded, "frank", na_values=[-99]).loglik.item() == expected
    pd.testing.assert_frame_equal(cp.pseudo_observations(coded, na_values=-99), TABLE.rank() / 81)


def test_an_ordered_categorical_is_ranked_in_the_order_of_its_categories():
    codes = pd.qcut(TABLE.y, 16, labels=False)
    labels = pd.qcut(TABLE.y, 16, labels=list("qwertyuiopasdfgh"))
    assert cp.fit(TABLE.assign(y=labels), "frank").params == cp.fit(TABLE.assign(y=codes), "frank").params


def test_forward_filled_rows_raise_an_error_whose_remedy_works():
    filled = TABLE.mask(np.c_[TABLE.index % 5 == 4] & [True, True]).ffill()
    with pytest.raises(DataError, match="repeat the previous row") as error:
        cp.fit(filled, "frank")
    assert "gaps" not in str(error.value)
    assert cp.fit(filled[filled.diff().ne(0).any(axis=1)], "frank").n == 64


def test_student_t_is_another_name_of_the_t_copula():
    assert cp.family("student_t", rotation=90, fixed={"nu": 4}) == cp.family("t", rotation=90, fixed={"nu": 4})
    assert cp.fit(TABLE, "student_t").params == cp.fit(TABLE, "t").params
    assert cp.compare(TABLE, ["t", "student_t"]).index.tolist() == ["t"]


def test_importing_loads_no_heavy_library():
    heavy = {"pandas", "matplotlib", "scipy.stats", "scipy.optimize"}
    subprocess.run(
        [sys.executable, "-c", f"import sys, dcvar.copulas; assert not {heavy} & set(sys.modules)"],
        check=True,
    )


def test_the_plot_of_a_fit_shows_the_ranks_the_curve_and_the_names_as_text():
    family, figure = cp.family("frank", fold="f1"), Figure()
    table = pd.DataFrame(family(theta=9, c=1).sample(100, seed=2), columns=[r"$\oops$", 7])
    result = cp.fit(table, family)
    ax = result.plot(figure.add_subplot())
    figure.savefig(io.BytesIO())
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"$\oops$ (rank)", "7 (rank)")
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), cp.pseudo_observations(table))
    x, y = ax.lines[0].get_data()
    assert x[y.argmin()] == pytest.approx(result.copula.turning_point, abs=0.002)


@pytest.mark.parametrize(("type", "projection"), [("contour", None), ("surface", "3d")])
@pytest.mark.parametrize("copula", [FRANK, cp.family("independence")()], ids=repr)
def test_density_plots_draw_on_the_axes_given(copula, type, projection):
    ax = Figure().add_subplot(projection=projection)
    assert copula.plot(type, ax) is ax
    assert len(ax.collections) == 1
    ax.figure.savefig(io.BytesIO())
