// The page's state, and what is fetched and drawn when it changes. Every answer comes from the server.
import { get, giveUp, oneAtATime } from './api.js';
import { coloursOf } from './colours.js';
import { $, html, show } from './dom.js';
import { showEdges, showSwitches } from './edges.js';
import { showExplanation, showLookupError, showLookupHint } from './explanation.js';
import { plural } from './format.js';
import { refreshMeasurements } from './measurements.js';
import { showFooter, showHealth, showSilence, stateOf } from './overview.js';
import { showFigures, showPlannerNote, showSuggestions } from './planner.js';
import { drawWorld } from './regions.js';
import { showSites } from './sites.js';
import { showTraffic } from './traffic.js';
import { readView, saveView } from './url.js';
import { WorldMap } from './worldmap.js';

// In seconds. Together they bound how long a name server can hang unnoticed.
const pollInterval = 2;
const pollTimeout = 5;
const maxTrials = 4;

const state = {
  status: null,
  heard: null, // when it came
  silent: false, // the name server has not answered since
  outlines: false, // they are drawn
  colours: [], // of the chosen block's edges
  map: null, // the reply on show, with the inputs and trials that it was asked for
  liveMaps: new Map(), // the last without a what-if, by view
  mapError: '',
  suggestedFor: '', // the inputs of the suggestions on show
  down: new Set(),
  trials: [],
  placing: false,
  client: null, // explain's parameters for the place on show
  selected: null, // and for the last one clicked or looked up
};

const block = () => state.status.blocks[$('name').value];

// keyOf names a block in a way that outlasts a reload, which its index may not.
function keyOf(block) {
  const namesakes = state.status.blocks.filter(other => other.names[0] === block.names[0]);
  return block === namesakes[0] ? block.names[0] : `${block.names[0]}~${namesakes.indexOf(block) + 1}`;
}

const view = () => `${keyOf(block())} ${$('type').value}`;

const whatIf = () => [
  ...(state.down.size ? [['down', [...state.down].join()]] : []),
  ...state.trials.map(({ lat, lon }) => ['trial', `${lat.toFixed(2)},${lon.toFixed(2)}`]),
];

const scenario = () => [['block', $('name').value], ['type', $('type').value], ...whatIf()];

// inputs is all that a map, an explanation or a suggestion depends on.
function inputs() {
  const { config_hash: hash, databases, edges } = block();
  return JSON.stringify([view(), whatIf(), hash, databases, edges.map(edge => [stateOf(edge), edge.addresses.map(address => address.state)])]);
}

// edges lists the configured edges, then the trial edges of the map on show, with how to draw each.
function edges() {
  const configured = block().edges.map((edge, i) => {
    const out = state.map?.down.has(edge.id) ? 'off' : ['down', 'draining', 'drained'].find(s => s === stateOf(edge));
    return { ...edge, off: state.down.has(edge.id), colour: state.colours[i], out };
  });
  return [...configured, ...(state.map?.trials ?? []).map((edge, i) => ({ ...edge, trial: state.map.placed[i], colour: `trial${i}` }))];
}

function edgeFinder() {
  const byID = new Map(edges().map(edge => [edge.id, edge]));
  return { edgeNamed: id => byID.get(id), colourOf: id => byID.get(id)?.colour ?? 'nobody' };
}

const parametersOf = ({ lat, lon }) => ({ lat: lat.toFixed(3), lon: lon.toFixed(3) });

const worldMap = new WorldMap({
  onPoint(place) {
    state.client = place ? parametersOf(place) : state.selected ?? state.client;
    explain();
  },
  onSelect(place) {
    state.client = state.selected = parametersOf(place);
    if (state.placing) addTrial(place);
    remember();
    explain();
  },
});

function drawTable() {
  showEdges(edges(), { ...state.map, now: Date.parse(state.status.time), old: state.silent });
  showSwitches(edges(), state.map ?? {}, {
    onSwitch: (id, on) => changeScenario(() => (on ? state.down.delete(id) : state.down.add(id))),
    onRemove: place => changeScenario(() => { state.trials = state.trials.filter(trial => trial !== place); }),
  });
}

const explain = oneAtATime(async () => {
  if (!state.client || !state.status) return;
  try {
    if (state.silent) throw new Error('Unknown, since the name server does not answer.');
    const off = new Set(state.down);
    const explanation = await get('api/v1/explain', [...scenario(), ...Object.entries(state.client)]);
    const { edgeNamed, colourOf } = edgeFinder();
    if (!state.client) return;
    showExplanation(explanation, colourOf, off);
    worldMap.trace('lat' in explanation.client ? explanation.client : null, explanation.answer.edges.map(edgeNamed).filter(Boolean));
  } catch (error) {
    showLookupError(error, lookUp);
    worldMap.trace(null, []);
  }
});

// showMap takes null for a map without answers.
function showMap(map, error = '') {
  const changed = map !== state.map;
  Object.assign(state, { map, mapError: error });
  if (changed) {
    worldMap.draw(map ?? { answers: [], countries: {} }, edges(), edgeFinder().colourOf);
    showFigures(map);
    explain();
  }
  $('map-note').hidden = !error;
  show($('map-note'), error && `${map ? 'Old: this is the last live map' : 'No map'}, because ${error}.`,
    error && whatIf().length > 0 && ' The what-if is not drawn.');
  drawTable();
}

const lastLiveMap = () => state.liveMaps.get(view()) ?? null;

const fetchMap = oneAtATime(async isStale => {
  if (state.silent || state.map?.inputs === inputs() && !state.mapError) return;
  const asked = { inputs: inputs(), down: new Set(state.down), placed: [...state.trials], view: view(), live: whatIf().length === 0 };
  try {
    if (!state.outlines) drawWorld(await get('page/outlines'));
    state.outlines = true;
    const map = { ...await get('page/map', scenario()), ...asked };
    if (map.live) state.liveMaps.set(map.view, map);
    if (!state.silent && (!isStale() || map.inputs === inputs())) showMap(map);
  } catch (error) {
    if (!state.silent) showMap(lastLiveMap(), `drawing failed: ${error.message}`);
  }
});

// refresh brings all that depends on the status or the what-if up to date.
function refresh() {
  if (!state.status) return;
  const added = state.trials.length;
  const parts = [...[...state.down].map(id => `${id} off`), ...(added ? [plural(added, 'trial edge')] : [])];
  $('scenario').hidden = parts.length === 0;
  show($('scenario-text'), `What if: ${parts.join(', ')}`);
  $('place-trial').disabled = $('suggest').disabled = added >= maxTrials;
  if (state.suggestedFor && state.suggestedFor !== inputs()) setPlacing(false);

  state.colours = coloursOf(block().edges);
  showTraffic(block().usage, edges().filter(edge => !edge.trial), Date.parse(state.status.time));
  showSites(state.status, block(), { old: state.silent, onChoose: chooseSite });
  showFooter(state.status, block());
  if (!state.silent) refreshMeasurements($('name').value, inputs(), edgeFinder().colourOf, lookUp, Date.parse(state.status.time));
  if (!state.silent) showHealth(state.status, block());
  if (state.silent) showMap(lastLiveMap(), 'the name server does not answer');
  else if (state.map?.view !== view() || parts.length === 0) showMap(lastLiveMap(), state.mapError);
  else drawTable();
  fetchMap();
}

function remember() {
  if (!state.status) return;
  const changed = select => select.selectedIndex > 0 && select.value;
  saveView({ name: keyOf(block()), type: changed($('type')), range: changed($('range')), client: state.selected, whatIf: whatIf() });
}

// restore shows what the URL says, as far as this name server still has it.
function restore() {
  if (!state.status) return;
  const { name, type, range, client, down, trials } = readView();
  const choose = (select, value) => { select.selectedIndex = Math.max(0, [...select.options].findIndex(option => option.value === value)); };
  choose($('name'), String(Math.max(0, state.status.blocks.findIndex(block => keyOf(block) === name))));
  offerTypes();
  choose($('type'), type);
  choose($('range'), range);
  Object.assign(state, { client, selected: client, down: knownEdges(down), trials: trials.slice(0, maxTrials) });
  $('query').value = client?.q ?? '';
  if (!client) {
    showLookupHint();
    worldMap.trace(null, []);
  }
  setPlacing(false);
  refresh();
  explain();
}

const knownEdges = ids => new Set([...ids].filter(id => block().edges.some(edge => edge.id === id)));

function changeScenario(change) {
  change();
  remember();
  setPlacing(false);
  refresh();
  explain();
}

const addTrial = place => changeScenario(() => state.trials.length < maxTrials && state.trials.push(place));
const forgetScenario = () => Object.assign(state, { down: new Set(), trials: [] });

function chooseSite(index) {
  $('name').value = index;
  changeScenario(() => { forgetScenario(); offerTypes(); });
}

function setPlacing(placing) {
  Object.assign(state, { placing, suggestedFor: '' });
  $('place-trial').setAttribute('aria-pressed', placing);
  $('map').classList.toggle('placing', placing);
  showPlannerNote(placing && 'Click the map, or move there with the arrow keys and press Enter.');
  if (placing) $('map').focus();
}

async function suggest() {
  if (!state.status) return;
  setPlacing(false);
  const asked = state.suggestedFor = inputs();
  showPlannerNote('Trying cities…');
  try {
    const suggestions = await get('page/suggestions', scenario());
    if (asked === state.suggestedFor) showSuggestions(suggestions, addTrial);
  } catch (error) {
    if (asked === state.suggestedFor) showPlannerNote(`No suggestions: ${error.message}.`);
  }
}

function lookUp(text) {
  $('query').value = text;
  state.client = state.selected = { q: text };
  remember();
  explain();
}

function offer(select, options, chosen) {
  show(select, ...options.map(([value, text]) => html('option', { value }, text)));
  const index = Math.max(0, options.findIndex(([value]) => value === chosen));
  if (select.selectedIndex !== index) select.selectedIndex = index;
}

function offerTypes() {
  offer($('type'), (block().types.length ? block().types : ['A']).map(type => [type, type]), $('type').value);
}

// takeStatus stays with the chosen name, and keeps names in one order, whatever a reload has changed.
function takeStatus(status) {
  const [chosen, wasSilent] = [state.status && keyOf(block()), state.silent];
  Object.assign(state, { status, heard: new Date(), silent: false });
  const index = status.blocks.findIndex(block => keyOf(block) === chosen);
  const names = status.blocks.map(({ names }, i) => [String(i), names[0] + (names.length > 1 ? ` +${names.length - 1}` : '')]);
  offer($('name'), names.sort(([, a], [, b]) => a.localeCompare(b)), String(Math.max(0, index)));
  offerTypes();
  if (!chosen) return restore();
  if (index < 0) forgetScenario();
  state.down = knownEdges(state.down);
  refresh();
  if (wasSilent) explain();
}

const poll = oneAtATime(async () => {
  let status;
  try {
    status = await get('api/v1/status', [], pollTimeout);
  } catch (error) {
    state.silent = true;
    giveUp();
    showSilence({ cause: error.message, heard: state.heard, name: state.status && block().names[0] });
    refresh();
    return explain();
  }
  takeStatus(status);
});

// It goes on in a hidden tab, whose title still shows.
async function keepPolling() {
  await poll().finally(() => setTimeout(keepPolling, pollInterval * 1000));
}

$('name').addEventListener('change', () => chooseSite($('name').value));
$('type').addEventListener('change', () => changeScenario(() => {}));
$('range').addEventListener('change', () => { remember(); refresh(); });
window.addEventListener('popstate', restore);
$('lookup').addEventListener('submit', event => {
  event.preventDefault();
  lookUp($('query').value);
});
$('reset').addEventListener('click', () => {
  $('map').focus({ preventScroll: true }); // The button is about to go.
  changeScenario(forgetScenario);
});
$('place-trial').addEventListener('click', () => setPlacing(!state.placing));
$('suggest').addEventListener('click', suggest);
document.addEventListener('keydown', event => event.key === 'Escape' && setPlacing(false));
document.addEventListener('visibilitychange', poll);
keepPolling();
