"""Transfer Fredholm multiple kernel learning (Wang, Wang, Zhang and Gao, 2017), and the baselines it is compared to."""

from .baselines import DTMKLf, FredST, SVMst
from .tfmkl import TFMKL, AdaptedTFMKL

__all__ = ["TFMKL", "AdaptedTFMKL", "DTMKLf", "FredST", "SVMst"]
