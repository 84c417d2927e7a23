-- Each kernel's least and greatest total over the ranks that ran it, and who has the greatest.
WITH by_rank AS (
    SELECT name, rank, sum(duration_ns) AS ns,
        row_number() OVER (PARTITION BY name ORDER BY sum(duration_ns) DESC, rank) AS place
    FROM kernels
    WHERE rank >= 0 AND count <> 0
    GROUP BY name, rank
)
SELECT name, count(*) AS ranks, CAST(min(ns) AS BIGINT) AS min_ns, CAST(max(ns) AS BIGINT) AS max_ns,
    min_by(rank, place) AS slowest_rank
FROM by_rank
GROUP BY name
ORDER BY max_ns DESC, name;
