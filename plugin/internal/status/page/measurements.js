// Shows the round trips that viewers really get.
import { get } from './api.js';
import { $, html, show } from './dom.js';
import { count, milliseconds, percent, plural, recently } from './format.js';

const refreshMs = 10_000;
const fewCountries = 10;

// With a smaller share of answers finding their connection, steering learns slowly.
const usefulShare = 0.05;
// Fewer answers than this cannot tell that share from none.
const enoughAnswers = 200;

let asked = { inputs: null, at: 0 };
let allCountries = false;

// refreshMeasurements asks again if the page's inputs have changed, or after a while.
export async function refreshMeasurements(block, inputs, colourOf, lookUp, now) {
  if (asked.inputs === inputs && Date.now() - asked.at < refreshMs) return;
  asked = { inputs, at: Date.now() };
  // The page's own refresh tells of a server that does not answer.
  const measured = await get('api/v1/measurements', [['block', block]]).catch(() => null);
  if (!measured || asked.inputs !== inputs) return;

  const card = $('measured-card');
  card.hidden = false;
  $('measured-span').hidden = measured.mode === 'off';
  const draw = () => show($('measured'), ...sectionsOf(measured, colourOf, now));
  card.onclick = ({ target }) => {
    if (target.dataset.network) {
      lookUp(target.dataset.network);
      $('place-card').focus();
    }
    if (target.id !== 'all-countries') return;
    allCountries = true;
    draw();
  };
  draw();
}

function sectionsOf(measured, colourOf, now) {
  const { countries, worst } = measured;
  if (measured.mode === 'off') {
    return [html('p', { id: 'found' }, 'To see the round trips that viewers really get, add ', html('code', {}, 'measure observe'), ' and ',
      html('code', {}, 'reports FILE'), ' to this name’s geoedge block.')];
  }
  const estimate = ({ id, rtt_ms: ms, samples }) =>
    html('span', { class: 'estimate' }, html('span', { class: `edge ${colourOf(id)}` }, id),
      samples ? ` ${milliseconds(ms)} ` : ' ', html('small', {}, samples ? `×${count(samples)}` : 'not measured'));
  const estimates = ({ served, edges }) =>
    [served && estimate(served), html('span', { class: 'others' }, ...edges.filter(e => e.id !== served?.id).map(estimate))];
  const table = (id, title, headings, rows, footer) => rows.length > 0 && html('div', {},
    html('h3', {}, title),
    html('table', { id },
      html('thead', {}, html('tr', {}, ...headings.map(text => html('th', { scope: 'col' }, text)))),
      html('tbody', {}, ...rows.map(([first, ...cells]) =>
        html('tr', {}, html('th', { scope: 'row' }, ...first), ...cells.map(cell => html('td', {}, ...cell)))))),
    footer);
  const shown = allCountries ? countries : countries.slice(0, fewCountries);
  return [
    html('p', { id: 'found' }, ...verdictOn(measured, now)),
    table('measured-countries', 'By country, slowest first', ['Country', 'Its edge, then others: median × samples'],
      shown.map(c => [[nameOf(c)], estimates(c)]),
      shown.length < countries.length && html('button', { id: 'all-countries', type: 'button' }, `Show all ${countries.length} countries`)),
    table('measured-networks', 'Served worst', ['Network', 'Its edge, then others'], worst.map(n => [
      [html('button', { class: 'network', type: 'button', 'data-network': n.network }, n.network),
        html('small', {}, n.resolver ? `a resolver, ${nameOf(n)}` : nameOf(n))],
      estimates(n),
    ])),
  ];
}

const nameOf = ({ country, country_name: name }) => name ?? country ?? 'Not located';

function verdictOn({ mode, answers, found, since }, now) {
  const effect = mode === 'steer' ? 'These round trips correct answers.' : 'Only observing: no answer changes.';
  const span = recently((now - Date.parse(since)) / 1000);
  if (answers === 0) return [`No answer has been counted in ${span}. ${effect}`];
  if (answers < enoughAnswers) {
    return [`${count(found)} of ${plural(answers, 'answer')} in ${span} found their connection, which is too few answers to judge by. ${effect}`];
  }
  const outlook = found / answers >= usefulShare
    ? 'That is enough to steer by.'
    : 'That is too few for steering to help much: the edges are busy or give no reports, or most queries lead to no visit.';
  return [html('strong', {}, percent(found / answers)), ` of ${count(answers)} answers in ${span} found their connection. ${outlook} ${effect}`];
}
