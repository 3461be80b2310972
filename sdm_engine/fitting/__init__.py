"""From records and predictors to a tested model."""
