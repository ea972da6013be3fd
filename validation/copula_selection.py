"""How often does `copulas.compare` rank independence first, on independent and on dependent pairs?

python -m validation.copula_selection [--seeds N]
"""

import argparse
from typing import Any

import numpy as np
from scipy import signal, special

from dcvar import copulas as cp
from validation.runner import format_markdown, run_cases

FIRST_SEED = 10_000  # the criterion's constants were chosen on smaller seeds
BURN_IN = 100
COPULAS = {
    "independence": cp.family("independence")(),
    "gaussian, rho 0.2": cp.family("gaussian")(rho=0.2),
    "gaussian, rho 0.3": cp.family("gaussian")(rho=0.3),
    "gaussian, rho 0.7": cp.family("gaussian")(rho=0.7),
    "normal mode (2, 1), theta 0.7": cp.family("normal_mode", kappa=(2, 1))(theta=0.7),
    "frank f1, theta 4": cp.family("frank", fold="f1")(theta=4, c=1),
}
# The innovations' copula, the autoregressive coefficient of both series, and the number of rows.
SCENARIOS = [
    ("independence", 0.0, 60),
    ("independence", 0.0, 300),
    ("independence", 0.9, 100),
    ("independence", 0.9, 300),
    ("gaussian, rho 0.2", 0.0, 300),
    ("gaussian, rho 0.3", 0.0, 300),
    ("normal mode (2, 1), theta 0.7", 0.0, 300),
    ("frank f1, theta 4", 0.0, 300),
    ("gaussian, rho 0.7", 0.9, 300),
]


def compare_simulated_pair(copula: str, phi: float, n: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([seed, SCENARIOS.index((copula, phi, n))])
    innovations = special.ndtri(COPULAS[copula].sample(BURN_IN + n, rng))
    table = cp.compare(signal.lfilter([1], [1, -phi], innovations, axis=0)[BURN_IN:])
    return {
        "adjusted_bic": table.index[0] == "independence",
        "bic": table["bic"].idxmin() == "independence",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=100, help="pairs for each independent scenario")
    seed_count = parser.parse_args().seeds
    cases = []
    for copula, phi, n in SCENARIOS:
        pair_count = seed_count if copula == "independence" else seed_count // 4
        cases += [{"copula": copula, "phi": phi, "n": n, "seed": FIRST_SEED + i} for i in range(pair_count)]
    results = run_cases("copula_selection", compare_simulated_pair, cases)
    rates = results.groupby(["copula", "phi", "n"], sort=False).agg(
        pairs=("bic", "count"), adjusted_bic=("adjusted_bic", "mean"), bic=("bic", "mean")
    )
    print("The fraction of pairs in which independence ranks first.\n")
    print(format_markdown(rates.reset_index()))


if __name__ == "__main__":
    main()
