"""Every function of the language, by each of its names."""

from bcm.model.functions.bases import BASES
from bcm.model.functions.categories import CATEGORIES
from bcm.model.functions.densities import DENSITIES, MIXTURES
from bcm.model.functions.elementwise import ELEMENTWISE, OPERATORS
from bcm.model.functions.filling import MISSING
from bcm.model.functions.kernels import KERNELS
from bcm.model.functions.matrices import MATRICES
from bcm.model.functions.r_bases import R_BASES
from bcm.model.functions.smooths import SMOOTHS
from bcm.model.functions.summaries import SUMMARIES, VECTORS

SECTIONS = {
    "Operators": OPERATORS,
    "Cell by cell": (*ELEMENTWISE, *MIXTURES),
    "Summaries": SUMMARIES,
    "Vectors, levels and missing cells": (*CATEGORIES, *VECTORS, *MISSING),
    "Matrices": MATRICES,
    "Bases": (*BASES, *R_BASES, *SMOOTHS),
    "Space": KERNELS,
}
"""As the reference page lists them."""

ALL_FUNCTIONS = (*(function for section in SECTIONS.values() for function in section), *DENSITIES)
FUNCTIONS = {name: function for function in ALL_FUNCTIONS for name in (function.name, *function.aliases)}
