"""LightGBM and CatBoost with their defaults, on columns prepared as their users would."""

import catboost
import lightgbm
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from tables import Split, Table

PEERS = ("LightGBM", "CatBoost")
DATE_PARTS = ("year", "month", "day", "day_of_week", "hour")


def prepare(table: Table, split: Split) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training and the test inputs: dates in parts, text as TF-IDF, words as categories."""
    both = pd.concat([split.train, split.test], ignore_index=True).drop(columns=table.label)
    training = len(split.train)
    blocks: list[pd.Series | pd.DataFrame] = []
    for name, column in both.items():
        if name in table.dates:
            moments = pd.to_datetime(column).dt
            blocks.extend(getattr(moments, part) for part in DATE_PARTS)
        elif name in table.texts:
            words = TfidfVectorizer(min_df=2).fit(column[:training])
            blocks.append(pd.DataFrame(words.transform(column).toarray()))
        elif pd.api.types.is_numeric_dtype(column):
            blocks.append(column)
        else:
            blocks.append(column.fillna("").astype("category"))
    inputs = pd.concat(blocks, axis="columns", ignore_index=True)
    return inputs[:training], inputs[training:]


def predict(peer: str, table: Table, split: Split, cores: int) -> pd.DataFrame:
    """A column of numbers, or a column of probabilities for each class, named after it."""
    train, test = prepare(table, split)
    if peer == "LightGBM":
        kind = lightgbm.LGBMClassifier if table.has_classes else lightgbm.LGBMRegressor
        model = kind(n_jobs=cores, verbose=-1)
    else:
        kind = catboost.CatBoostClassifier if table.has_classes else catboost.CatBoostRegressor
        categories = list(train.select_dtypes("category"))
        model = kind(
            thread_count=cores, cat_features=categories, verbose=False, allow_writing_files=False
        )
    model.fit(train, split.train[table.label])
    if table.has_classes:
        return pd.DataFrame(model.predict_proba(test), columns=map(str, model.classes_))
    return pd.DataFrame(model.predict(test))
