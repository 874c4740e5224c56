"""The public tables, and their division into training and test records."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    test: pd.DataFrame


@dataclass(frozen=True)
class Table:
    name: str
    file: str
    label: str
    reading: Mapping[str, object] = field(default_factory=dict)  # For `pandas.read_csv`.
    dropped: tuple[str, ...] = ()
    # Only the peers and the scoring are told the rest.
    has_classes: bool = False
    dates: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()

    def split(self, folder: Path, seed: int) -> Split:
        records = pd.read_csv(folder / self.file, **self.reading).drop(columns=list(self.dropped))
        strata = records[self.label] if self.has_classes else None
        parts = train_test_split(records, test_size=TEST_SHARE, random_state=seed, stratify=strata)
        return Split(*(part.reset_index(drop=True) for part in parts))


ADULT = (
    "age,workclass,fnlwgt,education,education_num,marital_status,occupation,relationship,race,sex,"
    "capital_gain,capital_loss,hours_per_week,native_country,income"
)
CARS = "mpg,cylinders,displacement,horsepower,weight,acceleration,year,origin,name"

TABLES = (
    Table(
        "adult",
        "adult/adult.data",
        "income",
        {"names": ADULT.split(","), "skipinitialspace": True, "na_values": "?"},
        has_classes=True,
    ),
    Table(
        "auto-mpg",
        "auto-mpg/auto-mpg.data",
        "mpg",
        {"names": CARS.split(","), "sep": r"\s+", "na_values": "?"},
        texts=("name",),
    ),
    Table(
        "bike sharing",
        "bike-sharing/bikeshare.csv",
        "count",
        dropped=("casual", "registered"),
        dates=("datetime",),
    ),
    Table("diamonds", "diamonds/diamonds.csv", "price"),
    Table("heart", "heart/Heart.csv", "AHD", {"index_col": 0}, has_classes=True),
    Table(
        "mammography",
        "mammography/mammography.csv",
        "calcified",
        {"names": [*"abcdef", "calcified"], "quotechar": "'"},
        has_classes=True,
    ),
    Table(
        "SMS spam",
        "sms-spam/sms.tsv",
        "kind",
        {"names": ["kind", "message"], "sep": "\t", "quoting": csv.QUOTE_NONE},
        has_classes=True,
        texts=("message",),
    ),
    Table("wine, red", "wine-quality/winequality-red.csv", "quality", {"sep": ";"}),
    Table("wine, white", "wine-quality/winequality-white.csv", "quality", {"sep": ";"}),
)
