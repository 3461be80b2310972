import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import member_of

import sdm_engine as sdm
from sdm_engine.algorithms.envelope.enfa import niche_of


def fitted(reference, variables, name, **settings):
    sample = reference.sample("bradypus", variables, background=True)
    predictor = member_of(sdm.algorithm(name, **settings), sample).predictor
    return predictor, reference.bradypus_columns(variables), reference.table("profile_scores")


@pytest.mark.parametrize("quantile", [0, 0.025, 0.05])
def test_sre_is_biomod2s(reference, quantile):
    box, columns, expected = fitted(reference, reference.ALL_8, "sre", quantile=quantile)
    assert_array_equal(box.predict(columns), expected[f"sre_q{quantile}"])


@pytest.mark.parametrize("reach", [0.67, 0.99, 2, 3.5])
def test_bioclim_by_deviations(reference, reach):
    box, columns, expected = fitted(
        reference, reference.ALL_8, "bioclim", envelope="deviation", deviations=reach
    )
    assert_array_equal(box.predict(columns), expected["max_abs_z"] <= reach)


def test_mahalanobis_distances_are_dismos(reference):
    centre, columns, expected = fitted(reference, reference.SEVEN, "distance")
    assert_allclose(centre.squared_distances(columns), 1 - expected["mahal_centre"], rtol=1e-7)
    assert_allclose(centre.predict(columns), expected["mahal_centre_chisq"], rtol=0, atol=1e-8)
    nearest = fitted(reference, reference.SEVEN, "distance", target="nearest")[0]
    assert_allclose(nearest.squared_distances(columns), 1 - expected["mahal_nearest"], rtol=1e-7)


def test_enfa_factors_and_summaries(reference):
    expected = reference.json("enfa")
    niche = niche_of(reference.sample("bradypus", expected["variables"], background=True))
    assert_allclose(niche.marginality, expected["marginality_vector"], rtol=1e-6)
    ratios = [expected["marginality_axis_variance_ratio"], *expected["specialization_eigenvalues"]]
    assert_allclose(niche.ratios, ratios, rtol=1e-6)
    assert_allclose(np.abs(niche.axes[1:]), np.abs(expected["specialization_axes"]), rtol=1e-6)
    assert niche.trace - niche.ratios[1:].sum() == pytest.approx(
        expected["marginality_axis_trace_remainder"]
    )
    keys = ["marginality_hirzel", "marginality_norm", "marginality_squared", "S_trace"]
    keys += ["S_root_sum_over_V", "S_variance_ratio", "S_specialization_axes_only"]
    assert_allclose(list(niche.summaries().values()), [expected[key] for key in keys], rtol=1e-6)


@pytest.mark.parametrize("name", ["default", "all_features", "lq"])
def test_lambdas_project_as_maxent_does(reference, name):
    rows = pd.concat([reference.table("bradypus"), reference.table("bradypus_novel")])
    expected = reference.table("maxent_predictions")
    for column in expected.filter(regex=f"^{name}_"):
        output_format, *unclamped = column.removeprefix(f"{name}_").split("_")
        model = sdm.import_maxent(
            reference.folder / f"maxent_{name}.lambdas", output_format=output_format
        )
        found = sdm.predict(model, rows, clamp=not unclamped)["suitability"]
        tolerance = {"rtol": 1e-6} if output_format == "raw" else {"rtol": 0, "atol": 1e-6}
        assert_allclose(found, expected[column], **tolerance, err_msg=column)
