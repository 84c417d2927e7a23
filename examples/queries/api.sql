-- The report's `api`. A row may stand for many throttled calls, so `count` is added up.
SELECT domain, name, CAST(sum(count) AS BIGINT) AS calls, CAST(sum(duration_ns) AS BIGINT) AS total_ns
FROM calls
GROUP BY domain, name
HAVING sum(count) > 0
ORDER BY total_ns DESC, domain, name;
