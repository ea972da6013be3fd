"""The copula families that the time-series models take, plain and folded, with their links."""

from dcvar.copulas.definitions import FAMILIES

LINKS = {name: definition.link for name, definition in FAMILIES.items() if definition.link}
FOLDED_LINKS = {name: definition.folded_link for name, definition in FAMILIES.items() if definition.folded_link}
