// What holds for the whole name server: the header's summary, the list of what is wrong, and the footer.
import { $, html, separated, show } from './dom.js';
import { duration, plural } from './format.js';

// stateOf tells an edge that was drained on its own machine from one that is down.
export const stateOf = ({ state, cause }) => (cause === 'draining' ? cause : state);

export function tally({ edges }) {
  const n = state => edges.filter(edge => stateOf(edge) === state).length;
  const up = n('up') + n('degraded');
  const notes = ['degraded', 'draining', 'drained'].filter(n).map(state => `${n(state)} ${state}`);
  const text = [`${up} of ${plural(edges.length, 'edge')} up`, ...notes].join(', ');
  return { text, dead: up === 0, ailing: up === 0 || n('down') + n('degraded') > 0 };
}

function headline(state, text, name) {
  $('summary').className = `state ${state}`;
  show($('summary'), text);
  document.title = `${{ up: '', degraded: '▲ ', down: '✕ ' }[state]}${name}: ${text}`;
}

const namesOf = (names, blocks) => (names.length === blocks.length ? 'All sites' : names.join(', '));

const withCode = text => text.split('`').map((part, i) => (i % 2 ? html('code', {}, part) : part));

// showHealth counts the chosen block's edges, but speaks for all blocks.
export function showHealth(status, chosen) {
  const [faults, advice] = ['fault', 'advice'].map(severity => status.findings.filter(finding => finding.severity === severity));
  const others = status.blocks.filter(block => tally(block).ailing && tally(block).text !== tally(chosen).text);
  const text = [
    tally(chosen).text,
    ...(others.length > 2 ? [`${others.length} other names have edges down`] : others.map(block => `${block.names[0]}: ${tally(block).text}`)),
    faults.length ? plural(faults.length, 'fault') : chosen.usage && advice.length === 0 && 'all is well',
  ].filter(Boolean).join(' · ');
  headline(status.blocks.some(block => tally(block).dead) ? 'down' : faults.length ? 'degraded' : 'up', text, chosen.names[0]);

  $('findings-card').hidden = faults.length + advice.length === 0;
  show($('findings-title'), faults.length ? 'What is wrong' : 'Worth knowing');
  show($('findings'), ...status.findings.map(({ severity, names, problem, remedy }) =>
    html('li', { class: severity },
      html('strong', {}, names && status.blocks.length > 1 && html('small', {}, `${namesOf(names, status.blocks)} `), problem),
      html('p', { class: 'hint' }, ...withCode(remedy)))));
  showSilence(null);
}

// showSilence marks all that is on the page as old, or with null, as current.
export function showSilence(silence) {
  document.body.classList.toggle('old', Boolean(silence));
  $('problem').hidden = !silence;
  if (!silence) return;
  const { cause, heard, name } = silence;
  headline('down', 'The name server does not answer', name ?? 'geoedge');
  show($('problem'), `The name server does not answer: ${cause}.`, heard && ` All that follows is old, from ${heard.toLocaleString()}.`);
}

export function showFooter({ time, started, credits }, { databases, config_hash: hash }) {
  const age = since => duration((Date.parse(time) - Date.parse(since)) / 1000);
  show($('facts'),
    ...databases.map(({ name, built }) => `Database ${name}, built ${built.slice(0, 10)} (${age(built)} ago) · `),
    'Configuration ', html('code', { title: 'Name servers with the same settings show the same hash.' }, hash),
    ` · Answers counted since ${new Date(started).toLocaleString()} · `, html('a', { href: 'api/v1/status' }, 'JSON'));
  show($('credits'), ...separated(credits.map(({ text, url }) => html('a', { href: url, rel: 'noreferrer' }, text)), ' · '));
}
