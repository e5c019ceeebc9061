"""From a fitted model to answers: tables, attributions, plots and the report."""
