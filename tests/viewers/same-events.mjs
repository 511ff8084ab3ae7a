// Asks Perfetto for all that a .pftrace holds, and compares it with the text of the JSON form.
import fs from 'node:fs';
import {main} from './command.mjs';
import {load, query, startEngine} from './trace-processor.mjs';

const SLICES = `
  select s.id, s.category, s.name, s.ts, s.dur, t.tid, substr(a.key, 7) key, a.value_type, a.int_value,
    a.real_value, a.string_value
  from slice s left join args a on a.arg_set_id = s.arg_set_id and a.key glob 'debug.*'
    left join thread_track r on r.id = s.track_id left join thread t using (utid)`;
const COUNTERS = `
  select p.pid, t.name, c.ts, c.value from counter c join process_counter_track t on t.id = c.track_id
    join process p using (upid)`;
const FLOWS = `
  select o.name 'from', i.name 'to' from flow
    join slice o on o.id = slice_out join slice i on i.id = slice_in`;
const UNNAMED = `
  select count(*) n from track where name is null and type != 'thread_track' and id in (select track_id from slice)`;
const FIRST_OWN_TID = 5000000, STATE_TID_OFFSET = 1000000000;

const ns = (us) => Math.round(us * 1000);
const sliceText = (s) => JSON.stringify([s.cat, s.name, s.ts, s.dur, s.tid, Object.entries(s.args).sort()]);

function argumentValue(row) {
  if (row.value_type === 'bool') return row.int_value === 1n;
  if (row.int_value === null) return row.real_value ?? row.string_value;
  return Number.isSafeInteger(Number(row.int_value)) ? Number(row.int_value) : String(row.int_value);
}

function foundSlices(engine) {
  const slices = new Map();
  for (const row of query(engine, SLICES)) {
    if (!slices.has(row.id)) {
      slices.set(row.id,
        {cat: row.category, name: row.name, ts: Number(row.ts), dur: Number(row.dur), tid: Number(row.tid), args: {}});
    }
    if (row.key !== null) slices.get(row.id).args[row.key] = argumentValue(row);
  }
  return [...slices.values()].map(sliceText);
}

// A row of states belongs to its thread, and a lane to none.
const threadOf = (tid) => (tid % STATE_TID_OFFSET < FIRST_OWN_TID ? tid % STATE_TID_OFFSET : 0);

function expectedSlices(events) {
  return events.filter((e) => e.ph === 'X' || e.ph === 'i').map((e) => sliceText(
    {...e, ts: ns(e.ts), dur: ns(e.dur ?? 0), tid: threadOf(e.tid), args: e.args ?? {}}));
}

// Which slices a flow joins is up to the importer, so ask it of both files.
const flows = (engine) => query(engine, FLOWS).map((f) => JSON.stringify([f.from, f.to]));

function differences(what, expected, found) {
  const balance = new Map();
  for (const text of expected) balance.set(text, (balance.get(text) ?? 0) + 1);
  for (const text of found) balance.set(text, (balance.get(text) ?? 0) - 1);
  return [...balance].filter(([, n]) => n).map(([text, n]) => `${n > 0 ? 'missing' : 'extra'} ${what}: ${text}`);
}

await main('same-events JSON PFTRACE', 2, {}, async (json, pftrace) => {
  const events = JSON.parse(fs.readFileSync(json, 'utf8'));
  const ofJson = await startEngine(), engine = await startEngine();
  load(ofJson, json);
  load(engine, pftrace);

  const slices = foundSlices(engine), arrows = flows(engine);
  const counters = query(engine, COUNTERS).map((c) => JSON.stringify([Number(c.pid), c.name, Number(c.ts), c.value]));
  const values = events.filter((e) => e.ph === 'C')
      .map((e) => JSON.stringify([e.pid, e.name, ns(e.ts), Object.values(e.args)[0]]));
  const started = events.filter((e) => e.ph === 's').length;
  console.log(`same-events: ${slices.length} slices, ${arrows.length} flows, ${counters.length} counter values`);
  return [...differences('slice', expectedSlices(events), slices), ...differences('counter', values, counters),
    ...differences('flow', flows(ofJson), arrows), ...(arrows.length === started ? [] : [`${started} flows start`]),
    ...(query(engine, UNNAMED)[0].n ? ['a track has no name'] : [])];
});
