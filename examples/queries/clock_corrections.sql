-- What to add to each rank's times to put them on rank 0's clock, at least and at most. Nobody
-- leaves a barrier or an all-reduce before everyone has entered it. The bounds assume one launch,
-- and they cross if the clocks drift apart by more than a collective lasts.
WITH meetings AS (
    SELECT rank, communicator, number, start_ns, start_ns + duration_ns AS end_ns
    FROM exchanges
    WHERE library = 'mpi' AND pattern = 'all' AND request IS NULL
)
SELECT own.rank, max(zero.start_ns - own.end_ns) AS least_ns, min(zero.end_ns - own.start_ns) AS most_ns
FROM meetings AS own JOIN meetings AS zero USING (communicator, number)
WHERE zero.rank = 0 AND own.rank > 0
GROUP BY own.rank
ORDER BY own.rank;
