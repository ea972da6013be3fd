"""The fit of a latent-variable model."""

from dataclasses import dataclass

import pandas as pd

from dcvar.fit import Fit
from dcvar.results.arguments import Units
from dcvar.results.latent import build_item_table


@dataclass(frozen=True, eq=False, repr=False)
class SemFit(Fit):
    """A fit of `dcvar_sem`. In its methods "response" means the items, and "link" the latent variables."""

    def item_table(self, *, units: Units = "data") -> pd.DataFrame:
        """Tabulate the posterior means of each item's parameters. The naive method has none.

        Parameters
        ----------
        units : {"data", "standardized"}, default "data"
            The scale of the parameters.

        Returns
        -------
        pandas.DataFrame
            For each item its `latent` variable, `loading`, `sigma_e`, `intercept` and `reliability`, which is
            the proportion of its variance that the latent variable explains. For an ordinal or censored item
            they describe the continuous value that underlies the response.
        """
        return build_item_table(self, units)
