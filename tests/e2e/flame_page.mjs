// Uses the flame graph that flame.bats draws as a reader would.
import assert from 'node:assert/strict';
import {pathToFileURL} from 'node:url';
import {withPage} from '../viewers/browser.mjs';

await withPage(async (page, errors) => {
  const frame = (name) => page.locator(`.frame[data-name="${name}"]`);
  const widthOf = async (name) => Number(await frame(name).locator('rect').getAttribute('width'));

  await page.goto(pathToFileURL(process.argv[2]).href);
  const whole = await widthOf('main');
  assert.equal(Math.round(100 * await widthOf('draw') / whole), 40);

  await frame('draw').click();
  assert.equal(await widthOf('draw'), whole);
  assert.ok(await frame('decode').isHidden());
  assert.match(await page.locator('.details').textContent(), /draw \(40 samples, 40.00%\)/);
  await page.locator('.reset').click();
  assert.ok(await frame('decode').isVisible());

  await page.locator('input').fill('copy');
  assert.equal(await page.locator('.match').count(), 2);
  assert.equal(await page.locator('.matched').textContent(), 'Matched: 75.0%');
  assert.equal(await frame('<script>x</script>').count(), 1);

  // By keyboard, on a phone, in dark mode.
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const colours = () => page.evaluate(() =>
    [getComputedStyle(document.documentElement).backgroundColor, getComputedStyle(document.querySelector('.heading')).color]);
  assert.deepEqual(await colours(), ['rgb(255, 255, 255)', 'rgb(17, 17, 17)']);
  await page.setViewportSize({width: 390, height: 400});
  await page.emulateMedia({colorScheme: 'dark'});
  await page.reload();
  assert.deepEqual(await colours(), ['rgb(21, 25, 29)', 'rgb(227, 231, 235)']);
  assert.ok((await frame('main').locator('text').boundingBox()).height >= 12, 'the text keeps its size');
  for (const part of ['input', '.reset', '[data-name=main]']) {
    const {x, width} = await page.locator(part).boundingBox();
    assert.ok(x >= 0 && x + width <= 390, `${part} is in the window`);
  }

  await press('Tab', 'Tab', 'ArrowUp', 'ArrowUp', 'ArrowUp');
  assert.match(await page.locator('.details').textContent(), /^decode \(60 samples/);
  await press('ArrowRight', 'Enter');
  assert.equal(await widthOf('draw'), await widthOf('main'));
  await press('Escape');
  assert.ok(await frame('decode').isVisible());
  await press('/', 'd', 'r');
  assert.equal(await page.locator('.matched').textContent(), 'Matched: 40.0%');

  // The window ends above the lowest frames.
  await page.setViewportSize({width: 390, height: 150});
  await frame('decode').hover();
  const details = await page.locator('.details').boundingBox();
  assert.ok(details.y >= 0 && details.y + details.height <= 151, 'the details are in the window');
  assert.deepEqual(errors, []);
}, {width: 1200, height: 400});
