"""The default head: scaling, ridge regression and calibration."""
