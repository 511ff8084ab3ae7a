// The page is whole without this. It adds a cursor across the charts with the values under it, and it
// opens the incident that a link or a click leads to.
'use strict';

const readout = document.getElementById('readout');
// In pixels: how far a click may miss a dot or a mark, how far the cursor jumps to a value, and the readout's margin.
const [REACH, SNAP, EDGE] = [12, 4, 8];

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

function openIncident() {
  const target = document.getElementById(location.hash.slice(1));
  const entry = target?.closest('.incident');
  if (!entry) return;
  entry.open = true;
  entry.querySelector('summary')?.focus({preventScroll: true});
  target.scrollIntoView();
}

function follow(link) {
  location.hash = link.getAttribute('href');
  // No event comes if the address is the same as before.
  openIncident();
}

function moveCursors(share) {
  for (const cursor of document.querySelectorAll('.cursor')) {
    cursor.setAttribute('visibility', share === null ? 'hidden' : 'visible');
    for (const end of ['x1', 'x2']) cursor.setAttribute(end, `${100 * share}%`);
  }
}

function hideReadout() {
  moveCursors(null);
  readout.hidden = true;
}

// Beside the point, on the side that has room.
function showReadout(text, x, y) {
  const {clientWidth, clientHeight} = document.documentElement;
  const beside = (at, size, room) => clamp(at + 14 + size + EDGE > room ? at - 14 - size : at + 14, EDGE, room - size - EDGE);
  readout.hidden = false;
  readout.textContent = text;
  readout.style.left = `${beside(x, readout.offsetWidth, clientWidth)}px`;
  readout.style.top = `${beside(y, readout.offsetHeight, clientHeight)}px`;
}

class Chart {
  constructor(svg) {
    this.svg = svg;
    this.times = svg.dataset.times.split(',').slice(0, -1);
    this.lines = [...svg.querySelectorAll('[data-values]')]
      .map(({dataset}) => ({name: dataset.name, values: dataset.values.split(',')}));
    // The steps of time that have a value.
    this.steps = [...this.times.keys()].filter((step) => this.lines.some(({values}) => values[step]));
    this.step = this.steps[0];

    for (const type of ['pointerdown', 'pointermove']) svg.addEventListener(type, (event) => this.point(event));
    // A finger leaves as soon as it is lifted.
    svg.addEventListener('pointerleave', (event) => event.pointerType === 'touch' || hideReadout());
    svg.addEventListener('click', (event) => this.click(event));
    svg.addEventListener('keydown', (event) => this.press(event));
    svg.addEventListener('focus', () => this.showIfFocused());
    svg.addEventListener('blur', hideReadout);
  }

  linkAt(step) {
    const dots = [...this.svg.querySelectorAll(`.stall[data-step="${step}"]`)];
    return dots.sort((a, b) => a.cy.baseVal.value - b.cy.baseVal.value)[0]?.closest('a');
  }

  nearestShape({clientX, clientY}) {
    let [nearest, least] = [null, REACH];
    for (const shape of this.svg.querySelectorAll('.stall, .mark path')) {
      const {x, y, width, height} = shape.getBoundingClientRect();
      const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
      if (distance < least) [nearest, least] = [shape, distance];
    }
    return nearest;
  }

  show(step, y, link = this.linkAt(step)) {
    const box = this.svg.getBoundingClientRect();
    const share = Math.min(1, (step + 0.5) * this.svg.dataset.step);
    const values = this.lines.filter((line) => line.values[step])
      .map((line) => `${line.name}: ${line.values[step]} ${this.svg.dataset.unit}`);
    const rows = [`${this.times[step]} to ${this.times[step + 1]}`, ...values.length ? values : ['no data']];
    if (link) rows.push(link.getAttribute('href').replace('#incident-', 'incident '));
    this.step = step;
    moveCursors(share);
    showReadout(rows.join('\n'), box.x + share * box.width, y ?? box.y + box.height / 2);
  }

  showIfFocused() {
    if (this.svg.matches(':focus-visible')) this.show(this.step);
  }

  point(event) {
    const box = this.svg.getBoundingClientRect();
    const stepWidth = box.width * this.svg.dataset.step;
    const place = (event.clientX - box.x) / stepWidth;
    const distance = (step) => Math.abs(step + 0.5 - place) * stepWidth;
    const nearest = this.steps.reduce((best, step) => distance(step) < distance(best) ? step : best);
    const under = distance(nearest) <= SNAP ? nearest : clamp(Math.floor(place), 0, this.times.length - 2);
    const shape = this.nearestShape(event);
    this.svg.style.cursor = shape ? 'pointer' : '';
    this.show(Number(shape?.dataset.step ?? under), event.clientY, shape?.closest('a'));
  }

  // Enter on a link is a click too, but has no position.
  click(event) {
    const link = ((event.detail && this.nearestShape(event)) || event.target).closest('a');
    if (!link) return;
    event.preventDefault();
    follow(link);
    hideReadout();
  }

  press(event) {
    if (event.target !== this.svg || event.altKey || event.ctrlKey || event.metaKey) return;
    const steps = event.shiftKey ? this.steps.filter((step) => this.linkAt(step)) : this.steps;
    const moves = {
      ArrowLeft: steps.findLast((step) => step < this.step),
      ArrowRight: steps.find((step) => step > this.step),
      Home: steps[0],
      End: steps.at(-1),
    };
    if (event.key in moves) this.show(moves[event.key] ?? this.step);
    else if (event.key === 'Enter' && this.linkAt(this.step)) follow(this.linkAt(this.step));
    else if (event.key === 'Escape') hideReadout();
    else return;
    event.preventDefault();
  }
}

const charts = [...document.querySelectorAll('.plot > svg')].map((svg) => new Chart(svg));

addEventListener('scroll', () => {
  if (readout.hidden || charts.some(({svg}) => svg.matches(':hover'))) return;
  hideReadout();
  for (const chart of charts) chart.showIfFocused();
});
addEventListener('hashchange', openIncident);
addEventListener('load', openIncident);
