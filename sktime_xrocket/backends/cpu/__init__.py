"""The numba back end. Other packages use only the names that are listed here."""
