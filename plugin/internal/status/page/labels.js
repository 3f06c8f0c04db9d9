// The words on the map: a pin and tag for each edge, and the answer written across each large region.
import { $, html } from './dom.js';
import { bounds } from './projection.js';

// regionCentres finds, for each answer, the point deepest inside its land, on a grid of whole degrees.
export function regionCentres(map) {
  const width = bounds.east - bounds.west + 4;
  const owners = new Array(width * 184).fill('');
  const at = (lat, lon) => (Math.floor(lat) + 92) * width + Math.floor(lon) - bounds.west + 1;
  for (const [answer, row, from, to] of Object.values(map.countries).flat()) {
    owners.fill(map.answers[answer].edges.join(' + '), at(row * map.cell, from * map.cell), at(row * map.cell, to * map.cell) + 1);
  }

  const depths = owners.map(owner => (owner ? Infinity : 0));
  const sweep = (i, step) => {
    for (const [j, cost] of [[i - step, 0.7], [i - step * width, 1]]) {
      if (owners[i]) depths[i] = Math.min(depths[i], cost + (owners[j] === owners[i] ? depths[j] : 0));
    }
  };
  for (let i = 0; i < owners.length; i++) sweep(i, 1);
  for (let i = owners.length - 1; i >= 0; i--) sweep(i, -1);

  const centres = new Map();
  owners.forEach((text, i) => {
    if (depths[i] <= (centres.get(text)?.depth ?? 0)) return;
    centres.set(text, { text, depth: depths[i], lat: Math.floor(i / width) - 91.5, lon: i % width + bounds.west - 0.5 });
  });
  return [...centres.values()].sort((a, b) => b.depth - a.depth);
}

// Only an edge that is really out is red.
const lookOf = ({ out }) => (out === 'off' ? 'imagined' : out ? 'out' : '');

export function drawLabels(viewport, edges, centres) {
  const layout = new Layout(viewport);
  const pins = edges.map(edge => ({ edge, pixel: viewport.pixelOf(edge) }));
  for (const { edge, pixel } of pins) {
    layout.pin(html('i', { class: `pin ${edge.colour} ${lookOf(edge)} ${edge.trial ? 'trial' : ''}` }), pixel);
  }
  for (const { edge, pixel } of pins) {
    const tag = html('b', { class: `tag ${lookOf(edge)}`, 'data-edge': edge.id }, edge.id, edge.out && (edge.out === 'off' ? ' off (what-if)' : ` ✕ ${edge.out}`));
    layout.fit(tag, pixel, (w, h) => [[11, -h / 2], [-w - 11, -h / 2], [-w / 2, -h - 11], [-w / 2, 11]]);
  }
  for (const centre of centres.filter(c => c.depth * viewport.scale > 14)) {
    layout.fit(html('span', { class: 'area' }, centre.text), viewport.pixelOf(centre),
      (w, h) => [0, h, -h].map(shift => [-w / 2, shift - h / 2]));
  }
}

// Layout places labels so that none covers another. One that has no room is left out until the map is zoomed.
class Layout {
  #taken = [];
  #viewport;

  constructor(viewport) {
    this.#viewport = viewport;
    $('labels').replaceChildren();
  }

  pin(node, [x, y]) {
    $('labels').append(moveTo(node, [x, y]));
    this.#taken.push({ x: x - 7, y: y - 7, w: 14, h: 14 });
  }

  fit(node, [x, y], offsets) {
    $('labels').append(node);
    const [w, h] = [node.offsetWidth, node.offsetHeight];
    const box = offsets(w, h).map(([dx, dy]) => ({ x: x + dx, y: y + dy, w, h })).find(box => this.#isFree(box));
    if (!box) return node.remove();
    moveTo(node, [box.x, box.y]);
    this.#taken.push(box);
  }

  #isFree({ x, y, w, h }) {
    return this.#viewport.shows([x, y]) && this.#viewport.shows([x + w, y + h]) &&
      !this.#taken.some(t => x < t.x + t.w + 2 && t.x < x + w + 2 && y < t.y + t.h + 2 && t.y < y + h + 2);
  }
}

export function moveTo(node, [x, y]) {
  node.style.left = `${x}px`;
  node.style.top = `${y}px`;
  return node;
}
