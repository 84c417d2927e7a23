-- The report's `functions`. The offset keeps static functions of one name apart.
SELECT kind, name, module_offset, CAST(sum(calls) AS BIGINT) AS calls,
    CAST(sum(timed_calls) AS BIGINT) AS timed_calls, CAST(sum(total_ns) AS BIGINT) AS total_ns,
    CAST(sum(self_ns) AS BIGINT) AS self_ns, CAST(sum(estimated_ns) AS BIGINT) AS estimated_ns,
    bool_or(throttled) AS throttled
FROM functions
GROUP BY kind, name, module, module_offset
ORDER BY total_ns DESC, kind, name, module_offset;
