"""Forecasting: from series to scaled windows, and one head for all steps."""
