// Perfetto's importer and SQL engine (the WebAssembly build of its UI), under Node. The numbers are
// those of methods and fields in Perfetto's trace_processor.proto.
import fs from 'node:fs';
import path from 'node:path';
import {buildFolder} from './command.mjs';

const APPEND = 1, FINISH = 2, QUERY = 3;

const varint = (n) => {
  const out = [];
  for (; n > 127; n = Math.floor(n / 128)) out.push((n % 128) | 128);
  return Buffer.from([...out, n]);
};
const intField = (id, n) => Buffer.concat([varint(id * 8), varint(n)]);
const bytesField = (id, b) => Buffer.concat([varint(id * 8 + 2), varint(b.length), b]);

export function readVarint(buf, at) {
  let value = 0n;
  for (let shift = 0n; ; shift += 7n) {
    const byte = buf[at.pos++];
    value |= BigInt(byte & 127) << shift;
    if (byte < 128) return value;
  }
}
function fields(buf, wanted) {
  const found = [];
  for (const at = {pos: 0}; at.pos < buf.length;) {
    const tag = Number(readVarint(buf, at));
    let value = readVarint(buf, at);
    if ((tag & 7) === 2) value = buf.subarray(at.pos, (at.pos += Number(value)));
    if (tag >> 3 === wanted) found.push(value);
  }
  return found;
}

// The engine expects to be a web worker: give it just enough of one.
export async function startEngine() {
  const dir = buildFolder();
  const worker = {location: {href: 'file:///'}};
  const quiet = {log() {}, warn() {}, error() {}};
  class LocalRequest {
    open(_, name) { this.response = fs.readFileSync(path.join(dir, path.basename(name))); }
    send() {}
  }
  const source = fs.readFileSync(path.join(dir, 'engine_bundle.js'), 'utf8');
  new Function('self', 'importScripts', 'XMLHttpRequest', 'console', 'process', source)(
    worker, () => {}, LocalRequest, quiet, undefined);
  await new Promise((done) => setTimeout(done));  // let its start-up promises settle
  let replies = [];
  const port = {postMessage: (data) => replies.push(Buffer.from(data))};
  worker.onmessage({data: port});
  let seq = 0;
  const call = (method, args = Buffer.alloc(0)) => {
    replies = [];
    port.onmessage({data: bytesField(1, Buffer.concat([intField(1, seq++), intField(2, method), args]))});
    return fields(Buffer.concat(replies), 1);
  };
  return {call};
}

// The rows of a query, as objects. Integers are BigInts.
export function query(engine, sql) {
  let columns = [];
  const cells = [];
  for (const reply of engine.call(QUERY, bytesField(103, bytesField(1, Buffer.from(sql))))) {
    const [result] = fields(reply, 203);
    const [error] = fields(result, 2);
    if (error?.length) throw new Error(String(error));
    if (!columns.length) columns = fields(result, 1).map(String);
    for (const batch of fields(result, 3)) {
      const ints = Buffer.concat(fields(batch, 2)), intAt = {pos: 0};
      const floats = Buffer.concat(fields(batch, 3));
      const strings = Buffer.concat(fields(batch, 5)).toString().split('\0');
      let floatAt = 0, stringAt = 0;
      for (const type of Buffer.concat(fields(batch, 1))) {
        if (type === 2) cells.push(BigInt.asIntN(64, readVarint(ints, intAt)));
        else if (type === 3) cells.push(floats.readDoubleLE(8 * floatAt++));
        else cells.push(type === 4 ? strings[stringAt++] : null);
      }
    }
  }
  const rows = [];
  for (let i = 0; i < cells.length; i += columns.length)
    rows.push(Object.fromEntries(columns.map((c, j) => [c, cells[i + j]])));
  return rows;
}

export function load(engine, file) {
  const errorOf = (replies) => replies.flatMap((r) => [...fields(r, 201), ...fields(r, 212)])
      .flatMap((r) => fields(r, 2)).map(String).find(Boolean);
  const fd = fs.openSync(file), chunk = Buffer.alloc(16 << 20);
  for (let n; (n = fs.readSync(fd, chunk));) {
    const error = errorOf(engine.call(APPEND, bytesField(101, chunk.subarray(0, n))));
    if (error) throw new Error(`not loaded: ${error}`);
  }
  fs.closeSync(fd);
  const error = errorOf(engine.call(FINISH));
  if (error) throw new Error(`not loaded: ${error}`);
}
