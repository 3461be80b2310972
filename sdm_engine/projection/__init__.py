"""Scoring a model on grids, under one climate or many."""
