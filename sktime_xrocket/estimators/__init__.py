"""The sktime estimators, their input handling and their default head."""
