// The page of a capture with four slow tasks, sensors, and a model whose name is a script.
import assert from 'node:assert/strict';
import {pathToFileURL} from 'node:url';
import {withPage} from '../viewers/browser.mjs';

const name = '<script>alert(1)</script>';

await withPage(async (page, errors) => {
  page.on('dialog', () => errors.push('a name ran as a script'));
  await page.goto(pathToFileURL(process.argv[2]).href);
  const texts = (selector) => page.locator(selector).allTextContents();

  assert.ok((await texts('.finding'))[0].startsWith(`${name} runs at`));
  assert.deepEqual(await texts('.plot b'), ['Latency', 'Rate', 'Load', 'Clocks', 'Temperature']);
  assert.deepEqual((await texts('#models td')).slice(0, 2), [name, '2,000']);
  assert.ok(await page.locator('.histogram rect').count() >= 2);
  assert.equal(await page.locator('.incident .timeline').count(), 4);

  const charts = await page.locator('.plot > svg').all();
  const boxes = await Promise.all(charts.map((chart) => chart.boundingBox()));
  assert.equal(new Set(boxes.map(({x, width}) => `${x} ${width}`)).size, 1, 'one time axis');
  await charts[3].hover();
  assert.match(await page.locator('#readout').textContent(), /^14:02:02\.\d{3} to 14:02:02\.\d{3}\nBPU 0 clock \(MHz\): 1000 MHz/);

  const culprit = page.locator('#incident-4 .run.culprit');
  assert.ok(!await culprit.isVisible());
  await charts[0].locator('a[href="#incident-4"] path').click({position: {x: 4, y: 3}});
  await culprit.waitFor();
  assert.ok((await culprit.boundingBox()).width > 400, 'the slow task fills most of its timeline');

  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual(errors, []);
}, {width: 1100, height: 800});
