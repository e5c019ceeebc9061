"""Predictions along a recording, for windows that overlap."""
