"""Open a saved fit as the class that its fitter returns."""

import os

from dcvar.fit import Fit
from dcvar.io.netcdf import read_fit
from dcvar.multilevel.fit import PanelFit
from dcvar.sem.fit import SemFit


def load(path: str | os.PathLike) -> Fit:
    """Open a fit that `Fit.save` wrote, in this release or an earlier one.

    Nothing in the file is executed, and CmdStan is needed only to refit.

    Parameters
    ----------
    path : str or path-like
        The netCDF file.

    Returns
    -------
    Fit
        The fit, which gives the same results as the original.

    Raises
    ------
    DataError
        If the file is damaged, from another program, or in a newer format.
    """
    model = read_fit(path)
    if model.spec.random_effects:
        return PanelFit.from_model(model)
    if model.spec.indicators or model.spec.measurement.has_item_means:
        return SemFit.from_model(model)
    return Fit.from_model(model)
