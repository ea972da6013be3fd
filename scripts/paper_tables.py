"""Refit the tables of Marchione and Baione, and of Fukumoto. docs/validation.md describes the two files.

python scripts/paper_tables.py QQQ.csv HOUSE.csv
"""

import argparse

import pandas as pd

from dcvar import copulas as cp

BASES = ("clayton", "gumbel", "frank", "gaussian", "t")


def print_table(title, table, columns):
    print(f"{title}, N = {table.fit.iloc[0].n}\n{table[columns].to_string(float_format='%.3f')}\n")


def refit_returns_and_volume(path):
    prices = pd.read_csv(path, parse_dates=["date"], index_col="date").sort_index().loc["2020-01-02":"2022-06-24"]
    data = pd.DataFrame({"return": prices.close.pct_change(), "volume": prices.volume})
    families = [cp.family(base, fold=fold) for base in BASES for fold in ("f1", "f2", "f3")]
    families.append(cp.family("tawn", rotation=90, fixed={"psi1": 1}))
    columns = ["params", "aic", "bic", "on_boundary"]
    print_table("Marchione and Baione: QQQ returns and volume", cp.compare(data, families, by="aic"), columns)
    print_table("The best of the default search", cp.compare(data, by="bic").head(3), columns)


def refit_votes_and_spending(path):
    data = pd.read_csv(path)[["dv", "spend_m2014"]]
    families = [cp.family("normal_mode", kappa=(2, 1)), "amh", "clayton", "fgm", "frank", "gaussian"]
    table = cp.compare(data, families, by="aic", cvm=True)
    table["-2N CIC"] = [-2 * result.n * result.cic("fukumoto") for result in table.fit]
    print_table("Fukumoto: vote share and spending", table, ["params", "cvm", "aic", "-2N CIC"])
    print_table("The best of the default search", cp.compare(data, by="bic").head(3), ["params", "aic", "bic"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("qqq", help="a CSV file with columns date, close and volume")
    parser.add_argument("house", help="a CSV file with columns dv and spend_m2014")
    paths = parser.parse_args()
    refit_returns_and_volume(paths.qqq)
    refit_votes_and_spending(paths.house)
