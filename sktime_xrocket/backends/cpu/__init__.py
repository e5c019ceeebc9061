"""The numba back end. Other packages use only the names that are listed here."""

from sktime_xrocket.backends.cpu.backend import NumbaBackend
from sktime_xrocket.backends.cpu.credit import Score, new_canvas, share
from sktime_xrocket.backends.cpu.layout import reader
from sktime_xrocket.backends.cpu.prints import NO_HASH, find_prints
from sktime_xrocket.backends.cpu.pushes import Pushes, Rivals
from sktime_xrocket.backends.cpu.quantiles import find_quantiles
from sktime_xrocket.backends.cpu.sliding import Slider
from sktime_xrocket.backends.cpu.tracks import add_stretched, terms, tracks_of
from sktime_xrocket.backends.cpu.traits import find_traits, in_whole_vectors, nearest
from sktime_xrocket.backends.cpu.vector_ir import LANES

__all__ = [
    "LANES",
    "NO_HASH",
    "NumbaBackend",
    "Pushes",
    "Rivals",
    "Score",
    "Slider",
    "add_stretched",
    "find_prints",
    "find_quantiles",
    "find_traits",
    "in_whole_vectors",
    "nearest",
    "new_canvas",
    "reader",
    "share",
    "terms",
    "tracks_of",
]
