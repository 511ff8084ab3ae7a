// Zooming and searching for the flame graph that this script stands in. A page may hold several.
(() => {
  'use strict';
  const graph = document.currentScript.closest('svg');
  const [width, margin, characterWidth, inset] = graph.dataset.layout.split(' ').map(Number);
  const part = (name) => graph.querySelector(`.${name}`);

  // Callers come before their callees, and siblings from left to right.
  const frames = [...graph.querySelectorAll('.frame')].map((element) => {
    const [depth, start, weight] = element.dataset.at.split(' ').map(Number);
    return {element, depth, start, end: start + weight, name: element.dataset.name};
  });
  if (!frames.length) return;
  const [root] = frames;

  function fit(name, pixels) {
    const room = Math.floor((pixels - 2 * inset) / characterWidth);
    const characters = [...name];
    if (characters.length <= room) return name;
    return room < 3 ? '' : `${characters.slice(0, room - 1).join('')}…`;
  }

  function place(frame, focus) {
    const scale = (width - 2 * margin) / (focus.end - focus.start);
    const from = Math.max(frame.start, focus.start);
    const pixels = (Math.min(frame.end, focus.end) - from) * scale;
    const x = margin + (from - focus.start) * scale;
    const [, box, label] = frame.element.children;
    frame.element.classList.toggle('hidden', pixels <= 0);
    frame.element.classList.toggle('ancestor', frame.depth < focus.depth);
    if (pixels <= 0) return;
    box.setAttribute('x', x);
    box.setAttribute('width', pixels);
    label.setAttribute('x', x + inset);
    label.textContent = fit(frame.name, pixels);
  }

  function zoom(focus) {
    for (const frame of frames) place(frame, focus);
    part('reset').classList.toggle('hidden', focus === root);
  }

  // A name such as "operator[]" or "f(" is looked for as it is.
  function matcher(query) {
    const contains = (name) => name.toLowerCase().includes(query.toLowerCase());
    try {
      const pattern = new RegExp(query, 'i');
      return frames.some((frame) => contains(frame.name)) ? contains : (name) => pattern.test(name);
    } catch {
      return contains;
    }
  }

  function search(query) {
    const matches = matcher(query);
    let weight = 0;
    let counted = 0;
    for (const frame of frames) {
      const found = query !== '' && frame !== root && matches(frame.name);
      frame.element.classList.toggle('match', found);
      // A match above another adds nothing.
      if (found && frame.start >= counted) {
        weight += frame.end - frame.start;
        counted = frame.end;
      }
    }
    part('matched').textContent = query ? `Matched: ${(100 * weight / root.end).toFixed(1)}%` : '';
  }

  function addSearchBox() {
    const holder = document.createElementNS(graph.namespaceURI, 'foreignObject');
    const input = document.createElementNS('http://www.w3.org/1999/xhtml', 'input');
    for (const [key, value] of Object.entries({x: width - margin - 204, y: 7, width: 206, height: 26})) {
      holder.setAttribute(key, value);
    }
    Object.assign(input, {type: 'search', placeholder: 'Search', ariaLabel: 'Search the functions'});
    input.style.cssText = 'box-sizing: border-box; width: 200px; margin: 2px; font: 12px monospace';
    input.addEventListener('input', () => search(input.value));
    holder.append(input);
    graph.append(holder);
    return input;
  }

  const input = addSearchBox();
  for (const frame of frames) {
    frame.element.addEventListener('click', () => zoom(frame));
    frame.element.addEventListener('mouseenter', () => {
      part('details').textContent = frame.element.firstChild.textContent;
    });
  }
  part('reset').addEventListener('click', () => zoom(root));

  // Inside a page, the keys are the page's.
  if (graph !== document.documentElement) return;
  document.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') {
      zoom(root);
    } else if (event.key === '/' && event.target !== input || event.key === 'f' && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      input.focus();
    }
  });
})();
