"""What a feature is, in numpy alone."""
