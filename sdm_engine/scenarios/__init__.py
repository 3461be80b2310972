"""Finding climate scenarios, labelling them and matching their variables to a model."""
