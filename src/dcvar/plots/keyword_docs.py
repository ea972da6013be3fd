"""The documentation of the keywords and results that the plots share."""

KEYWORD_DOCS = {
    "fit": """\
fit : Fit
    A fitted model.""",
    "ci_level": """\
ci_level : float, default 0.95
    The probability of the credible intervals.""",
    "intervals": """\
show_ci : bool, default True
    Whether to draw the pointwise credible intervals.
ci_level : float, default 0.95
    The probability of the outer interval.
inner_level : float or None, default 0.8
    The probability of the inner interval. None omits it.""",
    "title": """\
title : str, optional
    A title in place of the default.""",
    "figure_title": """\
title : str, optional
    A title above the panels.""",
    "units": """\
units : {"standardized", "data"}, default "standardized"
    The scale of the parameters.""",
    "seed": """\
seed : int, optional
    The seed of the random draws. By default it is derived from the fit's.""",
    "single_axes": """\
ax : matplotlib.axes.Axes, optional
    The axes to draw on. By default a new figure is made.

Returns
-------
matplotlib.axes.Axes
    The axes that were drawn on.""",
    "panel_axes": """\
ax : sequence of matplotlib.axes.Axes, optional
    One axes for each panel. By default a new figure is made.

Returns
-------
numpy.ndarray
    The axes that were drawn on, row by row.""",
}
