"""The guided panel and the explorer. They hold no modelling logic."""
