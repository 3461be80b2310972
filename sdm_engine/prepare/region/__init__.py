"""The polygons that limit a model to a study area."""
