import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import {withPage} from './browser.mjs';
import {main} from './command.mjs';
import {load, startEngine} from './trace-processor.mjs';

const TYPES = {'.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css', '.wasm': 'application/wasm'};

// The UI starts workers, which a page from a file may not.
async function serve(root) {
  const server = http.createServer((request, response) => {
    const name = path.join(root, new URL(request.url, 'http://x').pathname.replace(/\/$/, '/index.html'));
    const headers = {'content-type': TYPES[path.extname(name)] ?? 'application/octet-stream'};
    fs.readFile(name, (error, data) => response.writeHead(error ? 404 : 200, headers).end(data));
  });
  await new Promise((done) => server.listen(0, '127.0.0.1', done));
  return `http://127.0.0.1:${server.unref().address().port}`;
}

// Tracks load in several rounds, and nothing marks the last: wait until the picture stays the same.
async function settle(page) {
  for (let round = 0, last; round < 60; round++) {
    // The UI does not notice what we change from outside.
    await page.evaluate(() => window.raf.scheduleFullRedraw());
    await page.waitForTimeout(500);
    await page.waitForFunction(() => window.globals.state.engine?.ready && !window.globals.numQueuedQueries);
    const picture = await page.screenshot();
    if (last?.equals(picture)) return picture;
    last = picture;
  }
  throw new Error('the picture keeps changing');
}

// In the page, before it starts.
function hideClutter() {
  localStorage.setItem('cookieAck', 'true');
  localStorage.setItem('dismissedPanningHint', 'true');
  localStorage.setItem('perfettoFeatureFlags', JSON.stringify({overviewVisible: 'OVERRIDE_FALSE'}));
}

// In the page.
function zoom([fromMs, toMs]) {
  const {timeline, traceContext} = window.globals;
  const at = (ms) => traceContext.start + BigInt(Math.round(ms * 1e6));
  timeline.updateVisibleTime({start: at(fromMs), end: at(toMs)});
}

await main('screenshot TRACE OUT.png [--from-ms A --to-ms B] [--size WxH]', 2,
  {'from-ms': 'string', 'to-ms': 'string', 'size': 'string'}, async (file, png, options) => {
    const [, width, height] = (options.size ?? '1500x700').match(/^(\d+)x(\d+)$/)?.map(Number) ?? [];
    if (!width || !height) throw new Error('--size takes WIDTHxHEIGHT, as in 1500x700');
    const range = (options['from-ms'] ?? options['to-ms']) && [Number(options['from-ms']), Number(options['to-ms'])];
    if (range && !(range[0] < range[1])) throw new Error('give both --from-ms and a later --to-ms');
    // The UI would show its error in a dialog, and we would wait in vain.
    load(await startEngine(), file);
    const origin = await serve(process.env.PERFETTO_UI);
    await withPage(async (page) => {
      await page.addInitScript(hideClutter);
      await page.goto(origin);
      await page.setInputFiles('input.trace_file', file);
      await page.locator('.track-group-panel, .track').first().waitFor();
      await settle(page);
      await page.evaluate(() => {
        window.globals.commandManager.runCommand('perfetto.CoreCommands#ExpandAllGroups');
        window.globals.hideSidebar = true;
      });
      await page.addStyleTag({content: '.topbar, .handle {display: none !important} :root {--topbar-height: 0px}'});
      // Perfetto's own group, with its clocks and our first and last instant.
      const misc = page.locator('.track-group-panel', {hasText: 'Misc Global Tracks'});
      await settle(page);
      if (await misc.count()) await misc.locator('.shell').click();
      if (range) await page.evaluate(zoom, range);
      fs.writeFileSync(png, await settle(page));
    }, {width, height, origin});
    return [];
  });
