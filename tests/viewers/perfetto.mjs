import fs from 'node:fs';
import zlib from 'node:zlib';
import {main, sliceProblems} from './command.mjs';
import {load, query, readVarint, startEngine} from './trace-processor.mjs';

// Perfetto files some real damage under "info", and imports partial overlaps without a word.
const PROBLEMS = `
  select name, value from stats where value > 0 and (severity != 'info' or name glob '*misplaced*' or
    name glob '*overlap*' or name glob 'flow_*' or name glob 'json_*failure' or name glob 'track_event_*' or name glob '*tokenizer*')
  union all select 'child_outlives_parent', n from (select count(*) n from slice c
    join slice p on c.parent_id = p.id where p.dur >= 0 and c.ts + c.dur > p.ts + p.dur) where n > 0`;
const COUNTS = `
  select count(*) slices, count(nullif(dur = -1, 0)) unfinished, (select count(*) from flow) flows,
    (select count(*) from counter) counters from slice`;
const NAMES = 'select name, count(*) n from slice group by 1 order by 2 desc limit 50';

function isWholeProtobuf(data) {
  const at = {pos: 0};
  while (data[at.pos] === 0x0a && ++at.pos < data.length) {
    const size = Number(readVarint(data, at));
    at.pos += size;
  }
  return at.pos === data.length;
}

// Perfetto also loads cut-off files without a word, so ask zlib and a strict parser as well.
function damage(file, unclosed) {
  try {
    let data = fs.readFileSync(file);
    if (data[0] === 0x1f && data[1] === 0x8b) data = zlib.gunzipSync(data);
    if (data[0] === 0x0a) return isWholeProtobuf(data) ? [] : ['the last packet is cut'];
    let text = new TextDecoder('utf-8', {fatal: true}).decode(data).trimEnd();
    if (unclosed && !text.endsWith(']')) text = text.replace(/,$/, '') + ']';
    JSON.parse(text);
    return [];
  } catch (error) {
    return [`not strict JSON: ${error.message}`];
  }
}

// Nanoseconds can outgrow a double: those are printed as strings.
const plain = (_, v) => (typeof v !== 'bigint' ? v : Number.isSafeInteger(Number(v)) ? Number(v) : String(v));

await main('perfetto TRACE [--slices N] [--sql QUERY] [--unclosed] [--list]', 1,
  {slices: 'string', sql: 'string', unclosed: 'boolean', list: 'boolean'}, async (file, options) => {
    const engine = await startEngine();
    load(engine, file);
    const [n] = query(engine, COUNTS);
    if (options.sql) for (const row of query(engine, options.sql)) console.log(JSON.stringify(row, plain));
    else console.log(`perfetto: ${n.slices} slices, ${n.flows} flows, ${n.counters} counter values`);
    if (options.list) for (const row of query(engine, NAMES)) console.log(`  ${row.name}: ${row.n}`);
    return [...query(engine, PROBLEMS).map((p) => `${p.name}: ${p.value}`), ...damage(file, options.unclosed),
      ...sliceProblems(n.slices, n.unfinished, options.slices)];
  });
