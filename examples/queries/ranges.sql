-- The report's `ranges`.
SELECT name, CAST(sum(count) AS BIGINT) AS calls, CAST(sum(duration_ns) AS BIGINT) AS total_ns
FROM ranges
GROUP BY name
HAVING sum(count) > 0
ORDER BY total_ns DESC, name;
