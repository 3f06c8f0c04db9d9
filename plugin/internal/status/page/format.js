export const count = n => Math.round(n).toLocaleString('en');

export const km = n => `${count(n)} km`;

export const milliseconds = ms => `${ms < 1 ? '<1' : count(ms)}\u00a0ms`;

export const percent = share => (share > 0 && share < 0.005 ? '<1%' : `${Math.round(share * 100)}%`);

export const position = ({ lat, lon }) => `${lat.toFixed(2)}, ${lon.toFixed(2)}`;

export function duration(seconds) {
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min']];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, 's'];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}

// Light in fibre makes a round trip of 100 km in 1 ms, and cables take about half as long again as the straight line.
export const estimatedRoundTrip = distance => `${count(distance * 0.015)} ms`;

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

// Hosts bill in powers of 1,000.
export function bytes(n) {
  const power = Math.min(5, Math.max(0, Math.floor(Math.log10(Number(n.toPrecision(3))) / 3)));
  return `${threeDigits.format(n / 1000 ** power)}\u00a0${['B', 'kB', 'MB', 'GB', 'TB', 'PB'][power]}`;
}

export const roughly = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format;

// ratio rounds down, so that only a perfect score shows as 100%.
export const ratio = (part, whole) => (whole ? `${(Math.floor(part * 1000 / whole) / 10).toFixed(1)}%` : '–');

export const utc = (time, parts) => new Date(time).toLocaleString('en-GB', { timeZone: 'UTC', ...parts });

export const day = time => utc(time, { day: 'numeric', month: 'short', year: 'numeric' });

// readablePath decodes a path, but for what would be invisible or could disguise its neighbours.
export function readablePath(path) {
  try {
    return decodeURI(path).replace(/(?! )[\p{C}\p{Z}]/gu, encodeURIComponent);
  } catch {
    return path; // It is not UTF-8.
  }
}

// recently names a span that ends now.
export const recently = seconds => (seconds >= 23 * 3600 ? 'the last day' : `the last ${duration(seconds)}`);
