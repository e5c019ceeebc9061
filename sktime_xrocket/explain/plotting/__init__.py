"""Plots and the report. Only these modules import matplotlib."""
