"""Prints a JSON list of the nodes that Hatchet finds in each file, with their paths."""

import json
import sys
from typing import Any

import hatchet  # type: ignore[import-not-found]


def rows(path: str) -> list[dict[str, Any]]:
    with open(path, encoding="utf-8") as file:
        frame = hatchet.GraphFrame.from_literal(json.load(file))
    frame.tree()

    stated = frame.dataframe[frame.inc_metrics].copy()
    frame.update_inclusive_columns()
    difference = (frame.dataframe[stated.columns] - stated).abs()
    assert (difference < 1e-10).all(axis=None), "Hatchet's inclusive sums differ"

    records = json.loads(frame.dataframe.to_json(orient="records", double_precision=9))
    for node, record in zip(frame.dataframe.index, records):
        record["type"] = node.frame["type"]
        record["path"] = [step.frame["name"] for step in node.path()]
    return list(records)


for argument in sys.argv[1:]:
    print(json.dumps(rows(argument)))
