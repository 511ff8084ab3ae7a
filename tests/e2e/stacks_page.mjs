// Checks the flame graphs in the report of a capture with --stacks.
import assert from 'node:assert/strict';
import {pathToFileURL} from 'node:url';
import {withPage} from '../viewers/browser.mjs';

await withPage(async (page, errors) => {
  const expected = {between: 'preprocess_frame', cpu: 'run_on_cpu', slow: 'run_on_cpu'};

  await page.goto(pathToFileURL(process.argv[2]).href);
  for (const [phase, name] of Object.entries(expected)) {
    const graph = page.locator(`#stacks-${phase}`);
    await graph.locator('input').fill(name);
    const [percent] = (await graph.locator('.matched').textContent()).match(/[\d.]+/);
    assert.ok(Number(percent) > 70, `${name} has ${percent}% of ${phase}`);
  }

  // The keys go to the graph that has the focus, and its text keeps its size on a phone.
  await page.setViewportSize({width: 390, height: 800});
  await page.reload();
  await page.locator('#stacks-cpu input').focus();
  for (const key of ['Tab', 'ArrowUp', 'Enter']) await page.keyboard.press(key);
  assert.equal(await page.locator('.reset:enabled').count(), 1);
  assert.ok(await page.locator('#stacks-cpu .reset').isEnabled());
  assert.ok((await page.locator('#stacks-cpu .frame text').first().boundingBox()).height >= 12);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual(errors, []);
});
