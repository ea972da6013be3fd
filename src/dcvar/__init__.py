"""How time series are coupled, and how that changes: Bayesian copula VAR models."""

from importlib.metadata import version

import lazy_loader

# The stub `__init__.pyi` is the one list of public names. A module is imported when one of them is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version(__name__)
