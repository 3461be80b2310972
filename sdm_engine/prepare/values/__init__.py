"""The values of predictor variables at records and sites."""
