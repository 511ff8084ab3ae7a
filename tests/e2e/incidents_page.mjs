// The page that page.bats makes: 40 like errors, then 4 stalls that each delay 5 tasks by 80 ms, and a
// temperature that is not read from the 2nd second to the 7th.
import assert from 'node:assert/strict';
import {pathToFileURL} from 'node:url';
import {withPage} from '../viewers/browser.mjs';

const address = pathToFileURL(process.argv[2]).href;
const chart = (page, title) => page.locator(`svg[aria-label="${title} over time"]`);
const readout = (page) => page.locator('#readout').innerText();
const isOpen = (page, number) => page.locator(`#incident-${number}`).evaluate((entry) => entry.open);

async function load(page, hash = '') {
  await page.goto('about:blank');
  await page.goto(address + hash);
}

async function checkList(page) {
  const entries = await page.locator('.incident summary').allInnerTexts();
  assert.equal(entries.length, 5);
  assert.match(entries[0], /failed with RUN_TASK_FAILED\s+This happened 40 times from 14:02:00.087 to 14:02:08.207/);
  assert.match(entries[4], /delayed 5\s+Delayed: (net #360\d by 80.0 ms, ){3}and 2 more/);
  const victims = (await page.locator('#incident-41').innerText()).match(/#\d+(?= by 80.0 ms)/g);
  assert.deepEqual(victims.sort(), ['#901', '#902', '#903', '#904', '#905']);
  const marks = await chart(page, 'Latency').locator('a:has(.mark)').evaluateAll((links) => links.map((a) => a.href.baseVal));
  assert.deepEqual(marks, [1, 41, 42, 43, 44].map((number) => `#incident-${number}`));
}

async function checkFigures(page) {
  const [, , rate, , , max] = await page.locator('#models td').allInnerTexts();
  assert.ok((await page.locator('.finding').innerText()).includes(`${rate}/s`));
  await page.locator('.stall').last().hover();
  assert.match(await readout(page), new RegExp(`^14:02:07.4\\d\\d to 14:02:07.4\\d\\d\nnet: ${max} ms\nincident 44$`));
  assert.match(await page.locator('#cores').innerText(), /shares of all 8.3 s/);
  assert.match(await page.locator('.plot figcaption').nth(1).innerText(), /of those with a result/);
}

async function checkTemperature(page) {
  const {width} = await chart(page, 'Temperature').boundingBox();
  for (const [second, expected] of [[1.5, /: 71.0 °C$/], [2.5, /no data$/], [6.5, /no data$/], [7.5, /: 77.0 °C$/]]) {
    await chart(page, 'Temperature').hover({position: {x: width * second / 8.3, y: 50}});
    assert.match(await readout(page), expected);
  }
}

async function checkLinks(page) {
  await load(page, '#incident-44');
  assert.ok(await isOpen(page, 44));
  await load(page, '#incident-4');
  const {y} = await page.locator('#incident-4').boundingBox();
  assert.ok(await isOpen(page, 1) && y > -1 && y < page.viewportSize().height, 'one of the like errors is shown');

  await load(page);
  // The second time, the address is already that of the incident.
  for (const miss of [0, 7]) {
    assert.ok(!await isOpen(page, 44));
    await chart(page, 'Latency').scrollIntoViewIfNeeded();
    const dot = await page.locator('.stall').last().boundingBox();
    await page.mouse.click(dot.x + dot.width / 2, dot.y + dot.height / 2 + miss);
    await page.evaluate(() => new Promise((resolve) => setTimeout(resolve)));
    assert.ok(await isOpen(page, 44));
    await page.locator('#incident-44 summary').click();
  }
}

async function checkKeys(page) {
  await load(page);
  await page.locator('#models').focus();
  await page.keyboard.press('Tab');
  const first = await readout(page);
  assert.match(first, /^14:0.* to .*\nnet: [\d.]+ ms$/);
  await page.keyboard.press('ArrowRight');
  assert.notEqual(await readout(page), first);
  await page.keyboard.press('Shift+End');
  await page.keyboard.press('Enter');
  assert.ok(await isOpen(page, 44));
  assert.ok(await page.locator('#incident-44 summary').evaluate((summary) => summary === document.activeElement));
}

async function checkLayout(page) {
  const window = page.viewportSize();
  await load(page);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  const pictures = await page.locator('.plot > svg, [open] .timeline, .histogram svg').evaluateAll((all) => all.map((svg) =>
    [...svg.querySelectorAll('text')].map((text) => text.getBoundingClientRect().toJSON()).filter(({width}) => width)));
  assert.equal(pictures.length, 8);
  for (const labels of pictures) {
    for (const label of labels) {
      assert.ok(label.height >= 11 && label.left >= 0 && label.right <= window.width, JSON.stringify(label));
      const overlaps = (other) => other.top === label.top && other.left < label.right && other.right > label.left;
      assert.equal(labels.filter(overlaps).length, 1, 'labels do not overlap');
    }
  }

  await chart(page, 'Temperature').evaluate((svg) => svg.scrollIntoView(false));
  const {x, y, width} = await chart(page, 'Temperature').boundingBox();
  for (const at of [x + 1, x + width / 2, x + width - 1]) {
    await page.mouse.move(at, y + 90);
    const box = await page.locator('#readout').boundingBox();
    assert.ok(box.x >= 0 && box.x + box.width <= window.width && box.y >= 0 && box.y + box.height <= window.height);
  }
}

await withPage(async (page, errors) => {
  await load(page);
  await checkList(page);
  await checkFigures(page);
  await checkTemperature(page);
  await checkKeys(page);
  for (const width of [1100, 390]) {
    await page.setViewportSize({width, height: 700});
    await checkLinks(page);
    await checkLayout(page);
  }
  assert.deepEqual(errors, []);
}, {width: 1100, height: 700});
