"""The background points that presences are compared with."""
