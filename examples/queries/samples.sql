-- The report's `sampling.functions`: the samples in each function itself, and with its callees.
WITH on_stack AS (
    SELECT name AS leaf, module AS leaf_module, samples, cpu_ns, explode(array_distinct(stack)) AS frame
    FROM samples
), by_frame AS (
    SELECT frame.name AS name, frame.module AS module, samples, cpu_ns,
        CASE WHEN frame.name = leaf AND frame.module = leaf_module THEN samples ELSE 0 END AS own
    FROM on_stack
)
SELECT name, CAST(sum(own) AS BIGINT) AS self_samples, CAST(sum(samples) AS BIGINT) AS total_samples,
    CAST(sum(cpu_ns) AS BIGINT) AS total_cpu_ns, module
FROM by_frame
GROUP BY name, module
ORDER BY self_samples DESC, name, module;
