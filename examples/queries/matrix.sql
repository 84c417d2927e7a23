-- The report's `job.matrix`. RCCL does not tell a peer's rank, so the peer's own rows do.
WITH ranks_of AS (
    SELECT DISTINCT communicator, member AS peer, rank AS its_rank FROM exchanges WHERE library = 'rccl'
)
SELECT library, rank AS source, coalesce(peer_rank, its_rank) AS destination, count(*) AS messages,
    CAST(sum(sent_bytes) AS BIGINT) AS bytes
FROM exchanges LEFT JOIN ranks_of USING (communicator, peer)
WHERE step = 'send'
GROUP BY library, rank, coalesce(peer_rank, its_rank)
ORDER BY library, source, destination;
