"""Hierarchical and variation partitioning, against R."""

import pytest

from sdm_engine.tools.partition import partition

PLAIN = {"response_field": "pa", "degree": 1, "resamples": 0}


def test_hierarchical_partitioning(reference):
    found = partition(reference.table("gulo"), predictor_fields=reference.GULO_4, **PLAIN)
    expected = reference.json("glm")["hierarchical_partitioning"]["d2"]
    assert list(found.hierarchical["variable"]) == [row["variable"] for row in expected]
    for name in ("independent", "joint", "total", "percent_independent"):
        assert found.hierarchical[name].tolist() == pytest.approx(
            [row[name] for row in expected], abs=1e-7
        )


def test_variation_partitioning(reference):
    groups = "climate: bio11, bio12; space: lon, lat"
    found = partition(reference.table("gulo"), groups=groups, **PLAIN).variation
    expected = reference.json("glm")["variation_partitioning"]
    shares = [expected[name] for name in ("pure_climate", "pure_space", "shared", "unexplained")]
    assert found["share"].tolist() == pytest.approx(shares, abs=1e-7)
