"""The base class of algorithms, and the terms and codings that families share."""
