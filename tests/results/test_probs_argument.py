"""The `probs` argument, which all tables share."""

import pandas as pd
import pytest
from support import known

import dcvar as dv


@pytest.mark.parametrize(
    "extract",
    [
        lambda fit, probs: fit.summary(probs).parameters,
        dv.Fit.to_frame,
        dv.rho_trajectory,
        dv.dependence_summary,
        dv.sigma_trajectory,
        dv.phi_trajectory,
        lambda fit, probs: dv.filtered_dependence(fit, probs=probs),
    ],
)
def test_every_table_sorts_and_checks_its_probs(extract):
    fit = known.build_hmm_fit(known.simulate_table(), [0, 0.8], [[0.9, 0.1], [0.2, 0.8]], 40)
    pd.testing.assert_frame_equal(extract(fit, [0.9, 0.1]), extract(fit, [0.1, 0.9]))
    with pytest.raises(dv.DataError, match="probs"):
        extract(fit, [0.1, 90])
