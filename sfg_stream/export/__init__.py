"""Results in other tools' formats. `parquet`, `foxglove` and `rerun` need the extra `export`."""
