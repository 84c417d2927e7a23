-- Makes a view of each table of the export that the variable `roctap_export` names:
--   duckdb -c "SET VARIABLE roctap_export = 'run-parquet'" -f engines/duckdb.sql -f kernels.sql
CREATE TEMPORARY MACRO exported(name) AS TABLE
FROM read_parquet(getvariable('roctap_export') || '/' || name || '/*/*.parquet', hive_partitioning = true);

CREATE TEMPORARY VIEW processes AS FROM exported('processes');
CREATE TEMPORARY VIEW calls AS FROM exported('calls');
CREATE TEMPORARY VIEW kernels AS FROM exported('kernels');
CREATE TEMPORARY VIEW copies AS FROM exported('copies');
CREATE TEMPORARY VIEW ranges AS FROM exported('ranges');
CREATE TEMPORARY VIEW frames AS FROM exported('frames');
CREATE TEMPORARY VIEW functions AS FROM exported('functions');
CREATE TEMPORARY VIEW samples AS FROM exported('samples');
CREATE TEMPORARY VIEW series AS FROM exported('series');
CREATE TEMPORARY VIEW exchanges AS FROM exported('exchanges');

-- Spark's name for it, so that one query serves both.
CREATE TEMPORARY MACRO explode(list) AS unnest(list);
