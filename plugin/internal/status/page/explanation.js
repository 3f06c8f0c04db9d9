// Puts the server's explanation of one answer into words.
import { $, html, once, show } from './dom.js';
import { count, km, milliseconds, position } from './format.js';

const verdicts = {
  chosen: '✓ answered',
  no_address: 'no such address',
  drained: 'drained',
  down: 'down',
  route: 'not in the route',
  nearest: 'beyond nearest',
  spread: 'too far (spread)',
  policy: 'cut by the policy',
  measured: 'slower, as measured',
};

const reasons = {
  subnet: 'Chosen by distance.',
  measured: 'Corrected by measured round trips.',
  trial: 'The round trips are suspiciously long, so this edge is being tried.',
  route: 'Chosen by distance within the route.',
  default: 'Clients that cannot be located get this answer, unless their resolver can be.',
  policy: 'Chosen by the policy.',
  all_down: 'Every edge is down, so the least bad are answered.',
  no_address: 'DNS says that the name has no record of this type.',
  unresolved: 'DNS answers SERVFAIL, because an edge’s host name has never resolved.',
};

// off holds the edges that the what-if has switched off, which the server takes for down.
export function showExplanation(explanation, colourOf, off) {
  const { client, answer, ranking } = explanation;
  const edge = id => html('span', { class: `edge ${colourOf(id)}` }, id);
  show($('place'),
    html('h3', {}, client.near && html('small', {}, 'near '), titleOf(client)),
    html('p', { class: 'hint' }, factsOf(client)),
    html('div', { class: 'answer' },
      answer.edges.length > 0
        ? html('p', { id: 'answer' }, ...answer.edges.map(edge), html('span', { class: 'ttl' }, `TTL ${answer.ttl} s`))
        : html('p', { id: 'answer' }, 'No edge has such an address'),
      ...notesOn(explanation, off)),
    html('div', { class: 'ranking' }, html('table', { 'aria-label': 'Ranking' }, html('tbody', {}, ...ranking.map(rank =>
      html('tr', { class: rank.verdict === 'chosen' ? '' : 'cut' },
        html('th', { scope: 'row' }, edge(rank.id)),
        'km' in rank && html('td', { class: 'number' }, km(rank.km), rank.bias_km !== 0 && html('small', {}, biasOf(rank))),
        html('td', {}, off.has(rank.id) && rank.verdict === 'down' ? 'off in this what-if' : verdictOn(rank, explanation.reason),
          rank.samples && html('small', { class: 'rtt' }, `${milliseconds(rank.rtt_ms)} ×${rank.samples}`))))))));
}

// An ambiguous or misspelt place comes with choices.
export function showLookupError({ message, choices = [] }, lookUp) {
  show($('place'), html('p', { class: choices.length ? '' : 'error' }, message),
    choices.length > 0 && html('ul', { id: 'choices' }, ...choices.map(({ q, label }) =>
      html('li', {}, html('button', { type: 'button', onclick: once(() => lookUp(q)) }, label)))));
}

export function showLookupHint() {
  show($('place'), html('p', { class: 'hint' }, 'Point at the map, tap it, or look up a city or an address.'));
}

const verdictOn = ({ verdict }, reason) => (verdict === 'measured' && reason === 'trial' ? 'not in this trial' : verdicts[verdict] ?? verdict);

const biasOf = ({ bias_km: bias }) => ` ${bias < 0 ? '−' : '+'} ${count(Math.abs(bias))} bias`;

function titleOf({ near, country, country_name: name, subnet }) {
  return [near, name ?? country].filter(Boolean).join(', ') || (subnet ? 'Not located' : 'Open sea');
}

function factsOf(client) {
  return [
    client.subnet, 'lat' in client && position(client), client.region ?? client.country, client.continent, client.asn && `AS${client.asn}`,
  ].filter(Boolean).join(' · ');
}

function notesOn({ client, reason, route, measured, scope, policy_error: policyError }, off) {
  const note = (...parts) => html('p', { class: 'hint' }, ...parts);
  const particular = {
    route: !('lat' in client) && 'Chosen by the route.',
    all_down: off.size > 0 && 'This what-if leaves no edge, so the least bad are answered.',
  };
  return [
    note(particular[reason] || (reasons[reason] ?? reason)),
    route && note(html('code', {}, `route ${route.match} to ${route.edges.join(' ')}`),
      route.skipped && ' has no live edge, so all edges are candidates.'),
    policyError && html('p', { class: 'hint error' }, `The policy failed: ${policyError}`),
    measured && note(`Round trips are those of ${measured.resolver ? 'the viewers of resolvers in ' : ''}${measured.network}.`),
    client.subnet && !measured?.resolver && note(`Scope /${scope}: resolvers may reuse this answer across that prefix.`),
  ];
}
