"""Do stocks and oil move together, and has that changed? Weekly returns from 2006 to 2011.

The prices come with the `arch` package, which has those of WTI crude from the FRED database.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from arch.data import sp500, wti

import dcvar as dv

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "build" / "demo"
FITTERS = {"constant": dv.dcvar_constant, "random walk": dv.dcvar, "two regimes": dv.dcvar_hmm}


def load_weekly_returns() -> pd.DataFrame:
    """Log returns in percent, between the last days of each week on which both markets were open."""
    prices = pd.DataFrame({"S&P 500": sp500.load()["Adj Close"], "WTI crude": wti.load()["DCOILWTICO"]})
    weekly = prices.dropna().resample("W-FRI").last()
    return (100 * np.log(weekly).diff()).loc["2006":"2011"].rename_axis("week")


def plot_overview(walk: dv.Fit, regimes: dv.Fit) -> plt.Axes:
    _, (upper, lower) = plt.subplots(2, figsize=(9, 5.4), sharex=True, height_ratios=(3, 2), layout="constrained")
    dv.plot_rho(walk, title="S&P 500 and WTI crude: correlation as a random walk", ax=upper)
    dv.plot_hmm_states(regimes, title="The same weeks as two regimes", ax=lower)
    for ax in (upper, lower):
        ax.spines[["top", "right"]].set_visible(False)
    return upper


def main() -> None:
    returns = load_weekly_returns()
    fits = {name: fitter(returns, list(returns), seed=1) for name, fitter in FITTERS.items()}
    walk, regimes, comparison = fits["random walk"], fits["two regimes"], dv.compare(fits)
    crisis = {"before": (None, "2008-08"), "after": ("2008-09", None)}

    print(walk, comparison.round(2).to_string(), repr(dv.interpret_rho_trajectory(walk)), sep="\n\n")
    print("\nBefore and after September 2008:")
    print(dv.contrast(walk, by=crisis, units="data").round(2).to_string(index=False))

    plots = {
        "demo": plot_overview(walk, regimes),
        "comparison": dv.plot_compare(comparison),
        "volatility": dv.plot_sigma_trajectory(walk, units="data"),
        "coefficients": dv.plot_phi(walk),
        "transitions": dv.plot_transition(regimes),
        "diagnostics": dv.plot_diagnostics(walk),
    }
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, axes in plots.items():
        np.ravel(axes)[0].figure.savefig(OUTPUT_DIRECTORY / f"{name}.png", dpi=150)
    print(f"\nThe figures are in {OUTPUT_DIRECTORY}")


if __name__ == "__main__":
    main()
