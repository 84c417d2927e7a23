"""Runs HolisticTraceAnalysis's critical-path analysis, and prints its answer as JSON.

Usage: peer.py TRACE [ANNOTATION INSTANCE]

The seconds leave out the start of Python and the imports.
"""

import json
import os
import sys
import time
from importlib import import_module


def main(trace: str, annotation: str = "", instance: str = "0") -> None:
    # By name, as only the benchmark installs it, and the type checker runs without.
    analysis = import_module("hta.trace_analysis").TraceAnalysis
    folder, file = os.path.split(os.path.abspath(trace))
    begin = time.perf_counter()
    loaded = analysis(trace_files={0: file}, trace_dir=folder)
    graph, is_found = loaded.critical_path_analysis(0, annotation, int(instance))
    seconds = time.perf_counter() - begin
    if not is_found:
        sys.exit("HolisticTraceAnalysis found no path")

    events = graph.trace_df.loc[sorted(graph.critical_path_events_set)]
    on_gpu = events[events.stream != -1].sort_values("ts")
    answer = {
        "seconds": seconds,
        "correlation_ids": [int(number) for number in on_gpu.correlation],
        "gpu_us": float(on_gpu.dur.sum()),
        "path_us": float(sum(edge.weight for edge in graph.critical_path_edges_set)),
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
