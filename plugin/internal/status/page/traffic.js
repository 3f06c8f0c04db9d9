// What the edges report: this month's figures with their plots, each edge's part, and the hot files.
import { $, bar, html, show } from './dom.js';
import { bytes, count, day, duration, percent, plural, ratio, readablePath, recently, roughly, utc } from './format.js';
import { Plot } from './plot.js';

const labels = {
  hours: start => utc(start, { weekday: 'short', hour: '2-digit', minute: '2-digit' }),
  days: start => utc(start, { day: 'numeric', month: 'short' }),
  months: start => utc(start, { month: 'short', year: 'numeric' }),
};

// A report leaves out the counts that are zero.
const filled = counts => ({ requests: 0, hits: 0, errors: 0, viewer_bytes: 0, peer_bytes: 0, origin_bytes: 0, ...counts });

const sentBy = (period, { id }) => Object.entries(period.viewer_bytes_by_edge ?? {}).find(([edge]) => edge === id)?.[1] ?? 0;

// Each figure gives, for a period: its value, a note on it, and the parts of its column.
const figures = Object.entries({
  sent: {
    format: bytes,
    value: p => bytes(p.viewer_bytes),
    note: p => p.peer_bytes > 0 && `and ${bytes(p.peer_bytes)} between edges`,
    parts: (p, edges) => edges.map(edge => [edge.colour, sentBy(p, edge)]),
  },
  hits: {
    format: percent,
    top: 1,
    value: p => ratio(p.hits, p.requests),
    note: p => p.requests > 0 && `${roughly(p.hits)} of ${roughly(p.requests)}`,
    parts: p => [['hit', p.requests && p.hits / p.requests]],
  },
  bucket: {
    format: bytes,
    value: p => bytes(p.origin_bytes),
    note: p => p.viewer_bytes > 0 && `${percent(p.origin_bytes / p.viewer_bytes)} of what viewers got`,
    parts: p => [['plain', p.origin_bytes]],
  },
  requests: {
    format: roughly,
    value: p => (p.requests < 1e6 ? count : roughly)(p.requests),
    note: p => plural(p.errors, 'error'),
    parts: p => [['failed', p.errors], ['plain', p.requests - p.errors]],
  },
}).map(([id, figure]) => ({ ...figure, card: $(id), plot: new Plot($(id).querySelector('.plot')) }));

export function showTraffic(usage, edges, now) {
  $('traffic').hidden = !usage;
  if (!usage) return;
  const [month, range] = [filled(usage.months.at(-1)), $('range').value];
  const known = edges.filter(edge => edge.report?.month).length;
  show($('traffic-note'), `${utc(month.start, { month: 'long' })} so far, in UTC`, known < edges.length && `, from ${known} of ${plural(edges.length, 'edge')}`);
  for (const { card, plot, format, top, value, note, parts } of figures) {
    show(card.querySelector('.value'), html('strong', {}, known ? value(month) : '–'), html('small', {}, known && note(month)));
    plot.show({ format, top, columns: usage[range].map(filled).map(period =>
      ({ label: labels[range](period.start), text: [value(period), note(period)].filter(Boolean).join(' · '), parts: parts(period, edges) })) });
  }
  show($('reports').tBodies[0], ...edges.map(edge => html('tr', { 'data-edge': edge.id, class: edge.colour },
    html('th', { scope: 'row' }, html('span', { class: 'edge' }, edge.id), html('small', {}, ' ', ...aboutReport(edge.report, now))),
    ...cellsOf(edge.report))));
  show($('hot-note'), spanOfHotFiles(edges, now));
  show($('hot'), ...usage.hot.map(({ path, requests }) =>
    html('li', { style: `--share: ${requests / (usage.hot[0].requests || 1) * 100}%` }, html('code', { title: path }, readablePath(path)), html('span', {}, count(requests)))));
}

// An edge counts hot files only from its start.
function spanOfHotFiles(edges, now) {
  const spans = edges.filter(edge => edge.report?.hot_since).map(({ id, report }) => ({ id, seconds: (now - Date.parse(report.hot_since)) / 1000 }));
  if (spans.length === 0) return 'requests, estimated';
  const longest = Math.max(...spans.map(span => span.seconds));
  const restarted = spans.filter(span => span.seconds < 0.9 * longest).map(span => span.id);
  const since = restarted.length > 3 ? `${restarted.length} edges` : restarted.join(', ');
  return `requests in ${recently(longest)}, estimated${since && `; on ${since}, only since a restart`}`;
}

const reportStates = { pending: 'no report yet', none: 'no report', unproven: 'no report', refused: 'report refused', failed: 'report failed' };

function aboutReport({ state, version, fetched } = { state: 'pending' }, now) {
  if (state === 'ok') return [version];
  return [html('span', { class: ['refused', 'failed'].includes(state) ? 'error' : '' }, reportStates[state]),
    fetched && `; figures are ${duration((now - Date.parse(fetched)) / 1000)} old`];
}

function cellsOf({ month: counts, traffic, projected_bytes: projected = 0, disk, certificate_end: end } = {}) {
  const month = filled(counts);
  const limit = traffic?.limit_bytes;
  return [
    ['Sent', bytes(month.viewer_bytes), month.peer_bytes > 0 && html('small', {}, ` + ${bytes(month.peer_bytes)} to edges`)],
    ['Hit ratio', ratio(month.hits, month.requests)],
    ['From the origin', bytes(month.origin_bytes)],
    ['Traffic limit', ...(limit ? [bar(traffic.sent_bytes / limit), percent(traffic.sent_bytes / limit),
      html('small', {}, ` of ${bytes(limit)} since ${labels.days(traffic.since)}`)] : ['none'])],
    ['On course for', html('span', { class: projected > limit ? 'error' : '' }, bytes(projected), projected > limit && ' ▲')],
    ['Cache', ...(disk ? [bytes(disk.bytes), html('small', {}, ` of ${bytes(disk.max_bytes)}`)] : ['–'])],
    ['Certificate ends', end ? day(end) : '–'],
  ].map(([title, ...content]) => html('td', counts ? { 'data-title': title } : { class: 'unknown' }, ...(counts ? content : ['–'])));
}
