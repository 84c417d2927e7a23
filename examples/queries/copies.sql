-- The report's `copies`. The size of a copy that HIP makes with a kernel is not known.
SELECT name, CAST(sum(count) AS BIGINT) AS calls, CAST(sum(duration_ns) AS BIGINT) AS total_ns,
    CAST(sum(bytes) AS BIGINT) AS bytes
FROM copies
GROUP BY name
HAVING sum(count) > 0
ORDER BY total_ns DESC, name;
