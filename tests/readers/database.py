"""Runs queries on a SQLite database, and prints a JSON list of the rows of each."""

import json
import sqlite3
import sys

connection = sqlite3.connect(sys.argv[1])
connection.row_factory = sqlite3.Row
assert connection.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
for query in sys.argv[2:]:
    print(json.dumps([dict(row) for row in connection.execute(query)]))
