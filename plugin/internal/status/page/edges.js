// The table of edges, and their switches under the map.
import { $, bar, html, once, show } from './dom.js';
import { count, duration, milliseconds, percent } from './format.js';
import { stateOf } from './overview.js';

export function showEdges(edges, { before, after, now, old }) {
  show($('edges').tBodies[0], ...edges.map(edge =>
    html('tr', { 'data-edge': edge.id, class: edge.colour },
      html('th', { scope: 'row' }, html('span', { class: 'edge' }, edge.id), html('small', {}, edge.near)),
      html('td', {}, ...(edge.trial ? [html('span', { class: 'state' }, 'trial')] : healthOf(edge, now, old))),
      html('td', { class: 'share' }, bar(after?.shares[edge.id] ?? 0), ...shareOf(edge, before, after)),
      html('td', { class: 'served' }, ...(edge.trial ? [] : servedOf(edge))))));
}

// actions has onSwitch(id, on) for a configured edge and onRemove(place) for a trial edge.
export function showSwitches(edges, { before, after }, actions) {
  show($('switches'), ...edges.map(edge =>
    html('li', { 'data-edge': edge.id, class: `${edge.colour} ${edge.off ? 'off' : ''}` },
      html(edge.trial ? 'div' : 'label', {}, controlOf(edge, actions),
        html('span', {}, html('span', { class: 'edge' }, edge.id), ' ', html('small', {}, ...shareOf(edge, before, after)))))));
}

function controlOf({ id, trial, off }, { onSwitch, onRemove }) {
  if (trial) return html('button', { type: 'button', 'aria-label': `Remove ${id}`, onclick: once(() => onRemove(trial)) }, '✕');
  const onclick = event => onSwitch(id, event.target.checked);
  return Object.assign(html('input', { type: 'checkbox', role: 'switch', class: 'switch', 'aria-label': `Use ${id}`, onclick }), { checked: !off });
}

function healthOf(edge, now, old) {
  const [{ addresses }, state] = [edge, stateOf(edge)];
  if (old) return [html('span', { class: 'state' }, 'unknown'), html('small', {}, `was ${state}`)];
  const probed = addresses.filter(address => address.since);
  const changed = Math.max(...probed.map(address => Date.parse(address.since)));
  // The time of a probe that failed says nothing of the edge.
  const passed = probed.filter(address => address.state === 'up').map(address => address.probe_ms ?? 0);
  const facts = [state !== 'drained' && `for ${duration((now - changed) / 1000)}`, passed.length > 0 && `probe ${milliseconds(Math.max(...passed))}`];
  const summary = probed.length === 0
    ? html('small', {}, addresses.length ? 'not probed' : 'no address')
    : html('small', { title: `since ${new Date(changed).toLocaleString()}` }, facts.filter(Boolean).join(' · '));
  const errors = addresses.filter(({ last_error: error }) => error && !error.endsWith(': draining')).map(({ address, state, last_error: error }) =>
    html('small', { class: `detail ${state === 'up' ? '' : 'error'}` }, `${address}${state === 'up' ? ', earlier' : ''}: ${error}`));
  return [html('span', { class: `state ${state}` }, state), summary, ...errors];
}

function shareOf({ id }, ...figures) {
  const [before, after] = figures.map(figure => percent(figure?.shares[id] ?? 0));
  return [before !== after && html('span', { class: 'before' }, `${before} → `), after];
}

function servedOf({ answers }) {
  const reasons = Object.entries(answers).filter(([, n]) => n > 0).sort(([, a], [, b]) => b - a);
  const total = reasons.reduce((sum, [, n]) => sum + n, 0);
  return [count(total), html('small', {}, reasons.map(([reason, n]) => `${reason.replace('_', ' ')}\u00a0${count(n)}`).join(' · '))];
}
