// Zooming, searching and keys for the flame graph that this script stands in. A page may hold several.
(() => {
  'use strict';
  const graph = document.currentScript.closest('svg');
  const [margin, characterWidth, inset, headerHeight, footerHeight] = graph.dataset.layout.split(' ').map(Number);
  const framesEnd = graph.viewBox.baseVal.height - footerHeight;
  const part = (name) => graph.querySelector(`.${name}`);
  const isAlone = graph === document.documentElement;

  // Callers come before their callees, and siblings from left to right.
  const frames = [...graph.querySelectorAll('.frame')].map((element) => {
    const [depth, start, weight] = element.dataset.at.split(' ').map(Number);
    return {element, depth, start, end: start + weight, name: element.dataset.name};
  });
  if (!frames.length) return;
  const [root] = frames;
  let width = graph.viewBox.baseVal.width;
  let zoomed = root;
  let selected = root;

  function html(tag, properties, ...children) {
    const element = Object.assign(document.createElementNS('http://www.w3.org/1999/xhtml', tag), properties);
    element.append(...children);
    return element;
  }

  // Unlike SVG's text, HTML's wraps in a narrow window.
  function replaceText(className) {
    const text = part(className);
    text.remove();
    return html('div', {className}, text.textContent);
  }

  function addPanel(content) {
    const panel = document.createElementNS(graph.namespaceURI, 'foreignObject');
    panel.append(content);
    graph.append(panel);
    return panel;
  }

  const input = html('input', {type: 'search', placeholder: 'Search', ariaLabel: 'Search the functions'});
  const header = addPanel(html('div', {className: 'header'},
    html('div', {className: 'titles'}, replaceText('heading'), replaceText('subtitle')),
    html('div', {className: 'controls'}, input, html('span', {className: 'matched', role: 'status'}),
      html('button', {className: 'reset'}, 'Reset zoom'))));
  const footer = addPanel(replaceText('details'));
  // The Tab key comes to the search box before the frames.
  root.element.before(header);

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

  // Only the selected frame is a stop for the Tab key.
  function select(frame) {
    selected.element.removeAttribute('tabindex');
    selected = frame;
    frame.element.setAttribute('tabindex', 0);
    frame.element.setAttribute('role', 'button');
  }

  function moveTo(frame) {
    if (frame !== selected) select(frame);
    frame.element.focus();
    describe(frame);
  }

  function zoom(focus) {
    zoomed = focus;
    for (const frame of frames) place(frame, focus);
    part('reset').disabled = focus === root;
  }

  // The footer stays in the window while a tall graph scrolls, but moves off the frame that it describes.
  function placeFooter(frame) {
    const {offsetHeight: height} = footer.firstChild;
    const toGraph = graph.getScreenCTM().inverse();
    const yOf = (screenY) => new DOMPoint(0, screenY).matrixTransform(toGraph).y;
    const box = frame.element.children[1].getBBox();
    const y = Math.min(framesEnd, yOf(innerHeight) - height);
    footer.setAttribute('y', y < framesEnd && y < box.y + box.height ? box.y - height : y);
    footer.setAttribute('height', height);
  }

  function describe(frame) {
    footer.firstChild.textContent = frame.element.firstChild.textContent;
    placeFooter(frame);
  }

  // One unit is one pixel at any width, so text keeps its size.
  function fitWindow() {
    width = graph.getBoundingClientRect().width || width;
    for (const panel of [header, footer]) panel.setAttribute('width', width);
    const top = headerHeight - header.firstChild.offsetHeight;
    const height = framesEnd + 2 * footerHeight - top;
    header.setAttribute('y', top);
    header.setAttribute('height', headerHeight - top);
    graph.setAttribute('viewBox', `0 ${top} ${width} ${height}`);
    graph.style.height = `${height}px`;
    zoom(zoomed);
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

  function neighbours() {
    const row = (depth) => frames.filter((frame) => frame.depth === depth && frame.start < zoomed.end && frame.end > zoomed.start);
    const touches = (frame) => frame.start < selected.end && frame.end > selected.start;
    return {
      ArrowLeft: row(selected.depth).findLast((frame) => frame.start < selected.start),
      ArrowRight: row(selected.depth).find((frame) => frame.start > selected.start),
      ArrowUp: row(selected.depth + 1).filter(touches).sort((a, b) => b.end - b.start - (a.end - a.start))[0],
      ArrowDown: row(selected.depth - 1).find(touches),
    };
  }

  function press(event) {
    const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
    const moves = isPlain && event.target === selected.element ? neighbours() : null;
    if (moves && event.key in moves) moveTo(moves[event.key] ?? selected);
    else if (moves && ['Enter', ' '].includes(event.key)) zoom(selected);
    else if (event.key === '/' && event.target !== input) input.focus();
    else if (isAlone && event.key === 'f' && (event.ctrlKey || event.metaKey)) input.focus();
    else if (event.key === 'Escape') return zoom(root);
    else return;
    event.preventDefault();
  }

  for (const frame of frames) {
    frame.element.addEventListener('click', () => {
      zoom(frame);
      moveTo(frame);
    });
    frame.element.addEventListener('mouseenter', () => describe(frame));
  }
  input.addEventListener('input', () => search(input.value));
  part('reset').addEventListener('click', () => {
    zoom(root);
    moveTo(root);
  });
  // On the document, since Chromium makes any SVG element that listens for focus a stop for the Tab key.
  document.addEventListener('focusin', (event) => event.target === selected.element && describe(selected));
  // Inside a page, the keys are the page's until the graph has the focus.
  (isAlone ? document : graph).addEventListener('keydown', press);
  for (const type of ['load', 'resize']) addEventListener(type, fitWindow);
  part('paper').remove();
  select(root);
  fitWindow();
})();
