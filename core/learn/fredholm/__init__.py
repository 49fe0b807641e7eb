"""Transfer Fredholm multiple kernel learning (TFMKL; Wang, Wang, Zhang and Gao, 2017), and its baselines."""

from .baselines import DTMKLf, FredST, SVMst
from .tfmkl import TFMKL, AdaptedTFMKL

__all__ = ["TFMKL", "AdaptedTFMKL", "DTMKLf", "FredST", "SVMst"]
