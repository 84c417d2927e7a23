// Runs Perfetto's WebAssembly trace processor, and prints one line per query:
// a JSON array of rows.
//
// usage: node query.cjs ENGINE_DIR TRACE SQL...

const fs = require("node:fs");
const path = require("node:path");
const v8 = require("node:v8");
const vm = require("node:vm");
const { Reader, bytesField, fields, numberField } = require("./protobuf.cjs");

// Optimizing the engine takes five times as long as a test's queries do.
v8.setFlagsFromString("--no-wasm-tier-up");
v8.setFlagsFromString("--no-wasm-dynamic-tiering");

// Numbers from Perfetto's trace_processor.proto. Each method has its own
// argument and result fields, and each result its own error field.
const STREAM_MESSAGE = 1;
const RPC = { sequence: 1, method: 2, fatalError: 5 };
const APPEND = { id: 1, argument: 101, result: 201, error: 2 };
const FINALIZE = { id: 2, result: 212, error: 1 };
const QUERY = { id: 3, argument: 103, result: 203, error: 2 };
const QUERY_SQL = 1;
const RESULT = { columnName: 1, batch: 3 };
const BATCH = { types: 1, integers: 2, floats: 3, strings: 5 };
const CELL = { null: 1n, integer: 2n, float: 3n, string: 4n };

/** Loads the engine, and returns a function that calls one of its methods. */
function startEngine(dir) {
  // It expects a web worker that fetches its .wasm with a synchronous request.
  const worker = {
    console: { ...console, log() {}, warn() {} },
    crypto,
    location: { href: "file:///" },
    performance,
    setTimeout,
    TextDecoder,
    Uint8Array,
    WorkerGlobalScope: class {},
    XMLHttpRequest: class {
      open(_method, file) {
        this.file = file;
      }
      send() {
        this.response = fs.readFileSync(path.join(dir, this.file));
      }
    },
  };
  worker.self = worker;
  const script = fs.readFileSync(path.join(dir, "engine_bundle.js"), "utf8");
  vm.runInNewContext(script, worker);

  const received = [];
  const port = { postMessage: (bytes) => received.push(Buffer.from(bytes)) };
  worker.onmessage({ data: port });

  let sequence = 0;
  return (method, argument) => {
    const request = Buffer.concat([
      numberField(RPC.sequence, sequence++),
      numberField(RPC.method, method.id),
      argument ? bytesField(method.argument, argument) : Buffer.alloc(0),
    ]);
    port.onmessage({ data: bytesField(STREAM_MESSAGE, request) });
    const replies = fields([Buffer.concat(received.splice(0))], STREAM_MESSAGE);
    const results = fields(replies, method.result);
    const errors = [
      ...fields(replies, RPC.fatalError),
      ...fields(results, method.error),
    ];
    if (errors.length > 0) throw new Error(errors.join("\n"));
    return results;
  };
}

/** The cells of a batch as JSON text, which keeps 64-bit integers exact. */
function* cellsOf(batch) {
  const packed = (id) => Buffer.concat(fields([batch], id));
  const types = new Reader(packed(BATCH.types));
  const integers = new Reader(packed(BATCH.integers));
  const floats = new Reader(packed(BATCH.floats));
  const strings = packed(BATCH.strings).toString().split("\0").values();
  while (types.more()) {
    switch (types.varint()) {
      case CELL.null:
        yield "null";
        break;
      case CELL.integer:
        yield String(BigInt.asIntN(64, integers.varint()));
        break;
      case CELL.float:
        yield JSON.stringify(floats.take(8).readDoubleLE());
        break;
      case CELL.string:
        yield JSON.stringify(strings.next().value);
        break;
      default:
        throw new Error("cannot show a blob as JSON; select hex() of it");
    }
  }
}

function rowsAsJson(results) {
  const names = fields(results, RESULT.columnName);
  const keys = names.map((name) => JSON.stringify(name.toString()));
  const batches = fields(results, RESULT.batch);
  const cells = batches.flatMap((batch) => [...cellsOf(batch)]);
  const rows = [];
  for (let first = 0; first < cells.length; first += keys.length) {
    rows.push(`{${keys.map((key, i) => `${key}:${cells[first + i]}`)}}`);
  }
  return `[${rows}]`;
}

async function main([engineDir, trace, ...queries]) {
  const call = startEngine(engineDir);
  // The engine finishes starting on the next turn of the event loop.
  await new Promise((resolve) => setTimeout(resolve));
  call(APPEND, fs.readFileSync(trace));
  call(FINALIZE);
  for (const sql of queries) {
    const results = call(QUERY, bytesField(QUERY_SQL, Buffer.from(sql)));
    console.log(rowsAsJson(results));
  }
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
