// The page of a diff with three gates, and a model whose name is a script.
import assert from 'node:assert/strict';
import {pathToFileURL} from 'node:url';
import {withPage} from '../viewers/browser.mjs';

await withPage(async (page, errors) => {
  page.on('dialog', () => errors.push('a name ran as a script'));
  await page.goto(pathToFileURL(process.argv[2]).href);
  const texts = (selector) => page.locator(selector).allTextContents();
  const paper = () => page.locator('body').evaluate((body) => body.ownerDocument.defaultView.getComputedStyle(body).backgroundColor);

  assert.deepEqual(await texts('.finding b'), ['Failed', 'Not measured', 'Passed']);
  assert.ok((await texts('h2')).includes('<script>alert(1)</script>: bpu changed most, from 2.2 ms to 3.0 ms'));
  assert.equal((await texts('.most th')).at(-1), 'bpu');
  for (const box of await page.locator('html, .scrolls').all())
    assert.ok(await box.evaluate((element) => element.scrollWidth <= element.clientWidth), 'it fits a phone');

  await page.keyboard.press('Tab');
  assert.equal(await page.locator('.scrolls:focus').count(), 1);
  const light = await paper();
  await page.emulateMedia({colorScheme: 'dark'});
  assert.notEqual(await paper(), light);
  assert.deepEqual(errors, []);
}, {width: 390, height: 800});
