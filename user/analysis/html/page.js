// The page is whole without this. It adds a cursor across the charts, with the values under it.
'use strict';

const charts = [...document.querySelectorAll('.plot svg')];
const readout = document.getElementById('readout');

function valuesAt(chart, x) {
  const step = Math.floor((x - chart.dataset.left) / chart.dataset.step);
  return [...chart.querySelectorAll('[data-values]')]
    .map((line) => [line.dataset.name, line.dataset.values.split(',')[step]])
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}: ${value}`);
}

function moveCursor(x) {
  for (const cursor of document.querySelectorAll('.cursor')) {
    cursor.setAttribute('visibility', x === null ? 'hidden' : 'visible');
    cursor.setAttribute('transform', `translate(${x ?? 0})`);
  }
}

for (const chart of charts) {
  chart.addEventListener('pointermove', (event) => {
    const box = chart.getBoundingClientRect();
    const x = (event.clientX - box.left) * chart.viewBox.baseVal.width / box.width;
    moveCursor(x);
    readout.textContent = valuesAt(chart, x).join('\n');
    readout.hidden = !readout.textContent;
    readout.style.left = `${Math.min(event.clientX + 14, innerWidth - readout.offsetWidth - 20)}px`;
    readout.style.top = `${event.clientY + 14}px`;
  });
  chart.addEventListener('pointerleave', () => {
    moveCursor(null);
    readout.hidden = true;
  });
}

addEventListener('hashchange', () => document.querySelector('details:target')?.setAttribute('open', ''));
