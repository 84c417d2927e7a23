// Just enough of the protobuf wire format to talk to the trace processor.

const VARINT = 0;
const FIXED64 = 1;
const BYTES = 2;

function varint(value) {
  const bytes = [];
  let rest = value;
  for (; rest > 127; rest = Math.floor(rest / 128)) {
    bytes.push((rest % 128) | 128);
  }
  return Buffer.from([...bytes, rest]);
}

function numberField(id, value) {
  return Buffer.concat([varint(id * 8 + VARINT), varint(value)]);
}

function bytesField(id, bytes) {
  return Buffer.concat([varint(id * 8 + BYTES), varint(bytes.length), bytes]);
}

class Reader {
  constructor(buffer) {
    this.buffer = buffer;
    this.offset = 0;
  }

  more() {
    return this.offset < this.buffer.length;
  }

  take(length) {
    this.offset += length;
    return this.buffer.subarray(this.offset - length, this.offset);
  }

  varint() {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
      const byte = this.buffer.readUInt8(this.offset++);
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return value;
    }
  }

  value(wireType) {
    if (wireType === VARINT) return this.varint();
    if (wireType === BYTES) return this.take(Number(this.varint()));
    return this.take(wireType === FIXED64 ? 8 : 4);
  }
}

/** Every value of field `id` in a list of messages, as a BigInt or a Buffer. */
function fields(messages, id) {
  const found = [];
  for (const message of messages) {
    const reader = new Reader(message);
    while (reader.more()) {
      const tag = Number(reader.varint());
      const value = reader.value(tag & 7);
      if (tag >> 3 === id) found.push(value);
    }
  }
  return found;
}

module.exports = { Reader, bytesField, fields, numberField };
