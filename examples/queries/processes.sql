-- The report's `processes`, with their counts of calls and kernels.
WITH c AS (SELECT process, sum(count) AS calls FROM calls GROUP BY process),
    k AS (SELECT process, sum(count) AS kernels FROM kernels GROUP BY process)
SELECT nullif(rank, -1) AS rank, host, pid, complete, lost_events,
    CAST(coalesce(calls, 0) AS BIGINT) AS calls, CAST(coalesce(kernels, 0) AS BIGINT) AS kernels
FROM processes LEFT JOIN c USING (process) LEFT JOIN k USING (process)
ORDER BY processes.rank, host, pid, start_ns;
