"""Dividing a sample into training and test rows."""
