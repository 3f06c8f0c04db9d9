// One row for each site, when the name server has several.
import { $, html, show } from './dom.js';
import { bytes, plural, ratio, roughly } from './format.js';
import { tally } from './overview.js';

export function showSites({ blocks, findings }, chosen, { old, onChoose }) {
  $('sites-card').hidden = blocks.length < 2;
  show($('edges-note'), blocks.length > 1 && `of ${chosen.names[0]}`);
  const rows = blocks.map((block, index) => ({ block, index })).sort((a, b) => a.block.names[0].localeCompare(b.block.names[0]));
  show($('sites').tBodies[0], ...rows.map(({ block, index }) => {
    const [name, ...aliases] = block.names;
    const faults = findings.filter(finding => finding.severity === 'fault' && finding.names?.includes(name)).length;
    const { text, dead } = tally(block);
    return html('tr', { 'data-site': name },
      html('th', { scope: 'row' },
        html('button', { type: 'button', 'aria-current': block === chosen, onclick: () => onChoose(index) }, name),
        html('small', {}, aliases.join(', '))),
      html('td', {}, old
        ? html('span', { class: 'state' }, 'unknown')
        : html('span', { class: `state ${dead ? 'down' : faults ? 'degraded' : 'up'}` }, text, faults > 0 && ` · ${plural(faults, 'fault')}`)),
      ...monthOf(block).map(figure => html('td', { class: 'figure' }, figure)));
  }));
}

function monthOf({ usage, edges }) {
  if (!edges.some(edge => edge.report?.month)) return ['–', '–', '–'];
  const { viewer_bytes: sent = 0, requests = 0, hits = 0 } = usage.months.at(-1);
  return [bytes(sent), roughly(requests), ratio(hits, requests)];
}
