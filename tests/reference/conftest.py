import json

import pandas as pd
import pytest

from sdm_engine.data.sample import Sample, Variable, as_columns


class Reference:
    """The inputs and outputs of R and Maxent."""

    ALL_8 = ("bio1", "bio5", "bio6", "bio7", "bio8", "bio12", "bio16", "bio17")
    SEVEN = tuple(name for name in ALL_8 if name != "bio7")
    GULO_4 = ("bio3", "bio7", "bio11", "bio12")

    def __init__(self, folder):
        self.folder = folder

    def table(self, name):
        return pd.read_csv(self.folder / f"{name}.csv", float_precision="round_trip")

    def json(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())

    def sample(self, name, variables, background=False):
        table = self.table(name)
        kinds = [Variable(item, item == "biome") for item in variables]
        return Sample.of(kinds, table[list(variables)], table["pa"], background)

    def bradypus_columns(self, variables):
        """The training rows, then the made-up ones."""
        tables = self.table("bradypus"), self.table("bradypus_novel")
        return as_columns(pd.concat(tables)[list(variables)].to_numpy())


@pytest.fixture(scope="session")
def reference(shared):
    return Reference(shared / "reference")
