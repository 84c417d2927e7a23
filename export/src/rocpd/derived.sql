-- The views that need no image's own tables. The summaries' durations are in microseconds.

CREATE VIEW sample_regions AS
SELECT id, guid, category, name, nid, pid, tid, timestamp start, timestamp "end", 0 duration,
    event_id, stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS SELECT * FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW top_kernels (name, total_calls, total_duration, average, percentage) AS
SELECT name, count(*), sum(duration) / 1e3, sum(duration) / count(*) / 1e3,
    1e2 * sum(duration) / sum(sum(duration)) OVER ()
FROM kernels GROUP BY name ORDER BY 3 DESC;

CREATE VIEW top (name, total_calls, total_duration, average, percentage) AS
SELECT name, count(*), sum(duration) / 1e3, sum(duration) / count(*) / 1e3,
    1e2 * sum(duration) / sum(sum(duration)) OVER ()
FROM (
    SELECT name, duration FROM kernels
    UNION ALL SELECT name, duration FROM memory_copies
    UNION ALL SELECT name, duration FROM regions
) GROUP BY name ORDER BY 3 DESC;

CREATE VIEW busy (agent_id, type, GpuTime, WallTime, Busy) AS
SELECT agent, type, work, wall, 1.0 * work / wall
FROM (
    SELECT agent, type, sum(duration) work, max(max("end")) OVER () - min(min(start)) OVER () wall
    FROM (
        SELECT guid, agent_abs_index agent, agent_type type, start, "end", duration FROM kernels
        UNION ALL
        SELECT guid, dst_agent_abs_index, dst_agent_type, start, "end", duration FROM memory_copies
    ) GROUP BY agent, guid
);

-- No rows are exported for these. They are here so that a query which reads them still runs.

CREATE VIEW region_args AS SELECT
    NULL id, NULL guid, NULL nid, NULL pid, NULL type, NULL name, NULL value
LIMIT 0;

CREATE VIEW events_args AS SELECT
    NULL event_id, NULL category, NULL stack_id, NULL parent_stack_id, NULL correlation_id,
    NULL arg_position, NULL arg_type, NULL arg_name, NULL arg_value, NULL call_stack,
    NULL line_info, NULL extdata
LIMIT 0;

CREATE VIEW stream_args AS SELECT
    NULL argument_id, NULL event_id, NULL arg_position, NULL arg_type, NULL arg_value,
    NULL stream_id, NULL nid, NULL pid, NULL stream_name, NULL extdata
LIMIT 0;

CREATE VIEW memory_allocations AS SELECT
    NULL id, NULL guid, NULL category, NULL nid, NULL pid, NULL tid, NULL start, NULL "end",
    NULL duration, NULL type, NULL level, NULL agent_name, NULL agent_abs_index,
    NULL agent_log_index, NULL agent_type_index, NULL agent_type, NULL address, NULL size,
    NULL queue_id, NULL queue_name, NULL stream_id, NULL stream_name, NULL stack_id,
    NULL parent_stack_id, NULL corr_id
LIMIT 0;

CREATE VIEW scratch_memory AS SELECT
    NULL id, NULL guid, NULL nid, NULL pid, NULL operation, NULL agent_name, NULL agent_abs_index,
    NULL agent_log_index, NULL agent_type_index, NULL agent_type, NULL queue_id, NULL tid,
    NULL alloc_flags, NULL start, NULL "end", NULL duration, NULL size, NULL address,
    NULL correlation_id, NULL stack_id, NULL parent_stack_id, NULL corr_id, NULL category,
    NULL event_extdata
LIMIT 0;

CREATE VIEW pmc_info AS SELECT
    NULL id, NULL guid, NULL nid, NULL pid, NULL agent_abs_index, NULL is_constant, NULL is_derived,
    NULL name, NULL description, NULL block, NULL expression
LIMIT 0;

CREATE VIEW pmc_events AS SELECT
    NULL id, NULL guid, NULL pmc_id, NULL event_id, NULL category, NULL name, NULL nid, NULL pid,
    NULL dispatch_id, NULL start, NULL "end", NULL duration, NULL counter_name, NULL counter_value
LIMIT 0;

CREATE VIEW counters_collection AS SELECT
    NULL id, NULL guid, NULL dispatch_id, NULL kernel_id, NULL event_id, NULL correlation_id,
    NULL stack_id, NULL parent_stack_id, NULL pid, NULL tid, NULL agent_id, NULL agent_abs_index,
    NULL agent_log_index, NULL agent_type_index, NULL agent_type, NULL queue_id, NULL grid_size_x,
    NULL grid_size_y, NULL grid_size_z, NULL grid_size, NULL kernel_name, NULL kernel_region,
    NULL workgroup_size_x, NULL workgroup_size_y, NULL workgroup_size_z, NULL workgroup_size,
    NULL lds_block_size, NULL scratch_size, NULL vgpr_count, NULL accum_vgpr_count, NULL sgpr_count,
    NULL counter_name, NULL counter_symbol, NULL component, NULL description, NULL block,
    NULL expression, NULL value_type, NULL counter_id, NULL value, NULL start, NULL "end",
    NULL is_constant, NULL is_derived, NULL duration, NULL category, NULL nid, NULL extdata,
    NULL code_object_id
LIMIT 0;
