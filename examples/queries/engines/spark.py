"""Runs queries on an export, and prints the rows of each as one line of JSON.

spark-submit engines/spark.py run-parquet kernels.sql api.sql
"""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession  # type: ignore[import-not-found]

TABLES = (
    "processes",
    "calls",
    "kernels",
    "copies",
    "ranges",
    "frames",
    "functions",
    "samples",
    "series",
    "exchanges",
)


def main(export: str, queries: list[str]) -> None:
    spark = SparkSession.builder.appName("roctap").getOrCreate()
    for table in TABLES:
        spark.read.parquet(f"{export}/{table}").createOrReplaceTempView(table)
    for query in queries:
        rows = spark.sql(Path(query).read_text(encoding="utf-8")).collect()
        print(json.dumps([row.asDict() for row in rows]))
    spark.stop()


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: spark-submit spark.py EXPORT QUERY.sql...")
    main(sys.argv[1], sys.argv[2:])
