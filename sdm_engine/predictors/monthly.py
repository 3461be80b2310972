"""The base class of predictors on monthly climate."""

from abc import abstractmethod

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.climate.year import MONTHLY_VARIABLES, Year, for_each_chunk
from sdm_engine.predictors.predictor import Predictor, require


class Monthly(Predictor):
    """A predictor whose columns are the `MONTHLY_VARIABLES`, in their order."""

    @property
    def soil_capacity_mm(self) -> float:
        return 100.0

    @abstractmethod
    def score(self, year: Year) -> Floats:
        """A score from 0 to 1 for each of the year's rows."""

    def predict(self, columns: Singles) -> Floats:
        return for_each_chunk(columns, self.soil_capacity_mm, self.score)

    def check(self, n_variables: int) -> None:
        require(n_variables == len(MONTHLY_VARIABLES), "monthly variables")
